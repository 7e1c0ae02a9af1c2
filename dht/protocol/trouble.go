package protocol

import "github.com/ringlet-dht/ringlet/transport/wire"

// KindDiagnose is the kind of a Diagnose.
const KindDiagnose = wire.ClientKinds + wire.KindsPerLayer - 1

// Diagnose asks a node about itself and its troubles. Unlike Inspect, it is answered by a node that
// is on no ring yet. The reply is a Diagnosis.
type Diagnose struct{}

// Kind implements wire.Message.
func (*Diagnose) Kind() wire.Kind { return KindDiagnose }

// Code implements wire.Body.
func (*Diagnose) Code(*wire.Codec) {}

// A Diagnosis is a node's status, and what is wrong with it. Of a node that is on no ring, the
// status has only the identity and the address.
type Diagnosis struct {
	Status
	Troubles []Trouble `json:"troubles"`
}

// Code implements wire.Body.
func (d *Diagnosis) Code(c *wire.Codec) {
	const maxTroubles = 64
	d.Status.Code(c)
	wire.List(c, &d.Troubles, maxTroubles, (*Trouble).Code)
}

// A Trouble is something that an operator may have to mend.
type Trouble struct {
	Kind TroubleKind `json:"kind"`
	// Message says what happened, and what to do.
	Message string `json:"message"`
}

// Code implements wire.Body.
func (t *Trouble) Code(c *wire.Codec) {
	c.String((*string)(&t.Kind), wire.MaxText)
	c.String(&t.Message, wire.MaxText)
}

// A TroubleKind names the cause of a Trouble.
type TroubleKind string

// The kinds of trouble.
const (
	WaitingForSeeds  TroubleKind = "waiting for seeds"
	SeedUnreachable  TroubleKind = "seed unreachable"
	WrongSecret      TroubleKind = "wrong secret"
	OtherRing        TroubleKind = "other ring"
	OtherVersion     TroubleKind = "other protocol version"
	TooManyClients   TroubleKind = "too many clients"
	NoLease          TroubleKind = "no lease"
	ArcsUnavailable  TroubleKind = "arcs unavailable"
	MemoryNearlyFull TroubleKind = "memory nearly full"
	SmallUDPBuffers  TroubleKind = "small UDP buffers"
)
