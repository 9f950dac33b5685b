package protocol

import "reflect"

// kinds gives each message its first byte. Peers and data directories rely on
// these numbers: add new ones, and never change or reuse one.
var kinds = [...]reflect.Type{
	1: reflect.TypeFor[Done](),
	2: reflect.TypeFor[Refusal](),
	3: reflect.TypeFor[Inspect](),
	4: reflect.TypeFor[MemberStats](),

	10: reflect.TypeFor[Read](),
	11: reflect.TypeFor[Write](),
	12: reflect.TypeFor[Results](),
	13: reflect.TypeFor[Dump](),
	14: reflect.TypeFor[Page](),
	15: reflect.TypeFor[Count](),
	16: reflect.TypeFor[Counted](),
	17: reflect.TypeFor[Scan](),

	20: reflect.TypeFor[Chunk](),
	21: reflect.TypeFor[Freeze](),
	22: reflect.TypeFor[CollectGarbage](),
	23: reflect.TypeFor[AgeDedupRecords](),
	24: reflect.TypeFor[Identify](),
	25: reflect.TypeFor[Notify](),
	26: reflect.TypeFor[Evict](),

	40: reflect.TypeFor[Query](),
	41: reflect.TypeFor[Config](),
	42: reflect.TypeFor[Join](),
	43: reflect.TypeFor[Leave](),
	44: reflect.TypeFor[Move](),
	45: reflect.TypeFor[Balance](),
	46: reflect.TypeFor[QueryStatus](),
	47: reflect.TypeFor[Status](),

	60: reflect.TypeFor[Register](),
	61: reflect.TypeFor[Poll](),
	62: reflect.TypeFor[Assignment](),
	63: reflect.TypeFor[Begin](),
	64: reflect.TypeFor[Commit](),
	65: reflect.TypeFor[Abort](),
	66: reflect.TypeFor[Quit](),
	67: reflect.TypeFor[Changed](),
	68: reflect.TypeFor[CheckIn](),

	80: reflect.TypeFor[StartTerm](),
	81: reflect.TypeFor[Recognize](),
	82: reflect.TypeFor[Grant](),
	83: reflect.TypeFor[Redirect](),
	84: reflect.TypeFor[RecordLoss](),
	85: reflect.TypeFor[Retire](),

	90: reflect.TypeFor[QueryKeyStats](),
	91: reflect.TypeFor[Load](),
	92: reflect.TypeFor[QuerySurvey](),
	93: reflect.TypeFor[Survey](),
	94: reflect.TypeFor[Rebalance](),
	95: reflect.TypeFor[Consolidate](),
	96: reflect.TypeFor[Pause](),
	97: reflect.TypeFor[QueryPlan](),
	98: reflect.TypeFor[Plan](),

	100: reflect.TypeFor[Watch](),
	101: reflect.TypeFor[Event](),
	102: reflect.TypeFor[Hello](),
	103: reflect.TypeFor[MemberInfo](),
	104: reflect.TypeFor[RaftBatch](),
	105: reflect.TypeFor[FetchSnapshot](),
	106: reflect.TypeFor[SnapshotPiece](),
	107: reflect.TypeFor[Replace](),

	120: reflect.TypeFor[SnapshotHeader](),
	121: reflect.TypeFor[ServerState](),
	122: reflect.TypeFor[ControllerState](),
	123: reflect.TypeFor[Marks](),
}

// Brief reports whether an encoded request is of a kind that is usually answered at once.
func Brief(data []byte) bool {
	if len(data) == 0 || int(data[0]) >= len(kinds) {
		return false
	}
	kind := kinds[data[0]]
	return kind == reflect.TypeFor[Read]() || kind == reflect.TypeFor[Write]() || kind == reflect.TypeFor[RaftBatch]()
}

var kindOf = func() map[reflect.Type]byte {
	byType := map[reflect.Type]byte{}
	for kind, messageType := range kinds {
		byType[messageType] = byte(kind)
	}
	return byType
}()
