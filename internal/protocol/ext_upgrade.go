package protocol

// These are the messages that raise a cluster's version.

func init() {
	register[QueryUpgrade](30, addedInVersion2)
	register[UpgradeState](31, addedInVersion2)
	register[Upgrade](32, addedInVersion2)
	register[RaiseVersion](33, addedInVersion2)
}

// QueryUpgrade asks for the UpgradeState.
type QueryUpgrade struct{}

func (*QueryUpgrade) fields(*codec) {}

// UpgradeState is the version that a controller or a server is at, and the
// processes that must speak a newer one before it can be raised.
type UpgradeState struct {
	Version   uint64
	Addresses []string
}

func (*UpgradeState) fields(*codec) {}

func (m *UpgradeState) taggedFields(t *tags) {
	t.uint(2, &m.Version)
	t.strings(3, &m.Addresses)
}

// Upgrade asks for the version to be raised. The reply is Done.
type Upgrade struct {
	Version uint64
	Checked []string // the addresses at which the sender found that version spoken
}

func (*Upgrade) fields(*codec) {}

func (m *Upgrade) taggedFields(t *tags) {
	t.uint(2, &m.Version)
	t.strings(3, &m.Checked)
}

// RaiseVersion is the logged command that raises the version. It is also the
// first record of any snapshot that is taken afterwards.
type RaiseVersion struct{ Version uint64 }

func (*RaiseVersion) fields(*codec) {}

func (m *RaiseVersion) taggedFields(t *tags) { t.uint(2, &m.Version) }
