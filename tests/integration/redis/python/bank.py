"""Moves money between the groups with redis-py's transactions, while an auditor adds it up.

Each line of input asks for a round. See program in libraries_test.go.
"""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import redis

ACCOUNTS = ["alice", "bob", "yann", "zoe"]
OPENING = 100
TELLERS = 3

client = redis.Redis.from_url(sys.argv[1])


def transfer() -> None:
    source, target = random.sample(ACCOUNTS, 2)
    amount = random.randint(1, 10)

    def attempt(pipe: redis.client.Pipeline) -> None:
        source_balance, target_balance = int(pipe.get(source)), int(pipe.get(target))
        pipe.multi()
        # With SET, unlike INCRBY, a change that WATCH missed alters the total.
        pipe.set(source, source_balance - amount)
        pipe.set(target, target_balance + amount)

    client.transaction(attempt, source, target)


def audit() -> None:
    pipe = client.pipeline()
    for account in ACCOUNTS:
        pipe.get(account)
    balances = [int(balance) for balance in pipe.execute()]
    if sum(balances) != OPENING * len(ACCOUNTS):
        sys.exit(f"the total is {sum(balances)}: {balances}")


client.mset({account: OPENING for account in ACCOUNTS})
with ThreadPoolExecutor(TELLERS) as tellers:
    for _ in sys.stdin:
        transfers = [tellers.submit(transfer) for _ in range(TELLERS)]
        audit()
        for started in transfers:
            started.result()
        audit()
        print("ok", flush=True)
