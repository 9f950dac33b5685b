package protocol

import "reflect"

// A kind is one type of message. Its number is the message's first byte.
//
// Peers and data directories rely on these numbers. Add new ones, and never
// change or reuse one. Each ext_ file registers the kinds of one extension.
type kind struct {
	number byte
	goType reflect.Type
	traits trait
}

// A trait is something that the plumbing must know about a kind.
type trait uint8

const (
	// A server usually answers such a request without waiting for anything.
	answeredAtOnce trait = 1 << iota
	// The answer to such a request depends on the sender's version.
	announcesVersion
	// Version 1 does not know the kind.
	addedInVersion2
)

var (
	kinds  [taggedBit]kind // by number
	kindOf = map[reflect.Type]*kind{}
)

func register[M any](number byte, traits ...trait) {
	if kinds[number].goType != nil {
		panic("two kinds of message have the same number")
	}
	k := &kinds[number]
	k.number, k.goType = number, reflect.TypeFor[M]()
	for _, t := range traits {
		k.traits |= t
	}
	kindOf[reflect.PointerTo(k.goType)] = k
}

func init() {
	register[Done](1)
	register[Refusal](2)
	register[Introduction](5, addedInVersion2)

	register[Read](10, answeredAtOnce)
	register[Write](11, answeredAtOnce)
	register[Results](12)

	register[Chunk](20)
	register[Freeze](21)
	register[CollectGarbage](22)
	register[AgeDedupRecords](23)
	register[Identify](24)
	register[Notify](25)

	register[Query](40, announcesVersion, answeredAtOnce)
	register[Config](41)
	register[Join](42)
	register[Leave](43)
	register[Move](44)
	register[Balance](45)
	register[QueryStatus](46, announcesVersion)
	register[Status](47)

	register[Register](60, announcesVersion)
	register[Poll](61, announcesVersion, answeredAtOnce)
	register[Assignment](62)
	register[Begin](63, announcesVersion)
	register[Commit](64)
	register[Abort](65)
	register[Quit](66)
	register[Changed](67)
	register[CheckIn](68, announcesVersion)

	register[StartTerm](80)
	register[Recognize](81)
	register[Grant](82)
	register[Redirect](83)
	register[RecordLoss](84)
	register[Retire](85)

	register[Watch](100)
	register[Event](101)

	register[ServerState](121)
	register[ControllerState](122)
}

func has(m Message, t trait) bool { return kindOf[reflect.TypeOf(m)].traits&t != 0 }

// AnsweredAtOnce reports whether an encoded request is of a kind that a server
// usually answers without waiting.
func AnsweredAtOnce(data []byte) bool {
	return len(data) > 0 && kinds[data[0]&^taggedBit].traits&answeredAtOnce != 0
}
