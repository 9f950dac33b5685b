package cli

import "time"

// Dynamic defines --dynamic and --pin-time.
func (f *Flags) Dynamic(dynamic *bool, pinTime *time.Duration) {
	f.BoolVar(dynamic, "dynamic", false, "assign the keyspace, and move ranges to keep the load even")
	f.PositiveDuration(pinTime, "pin-time", "with --dynamic, leave a range alone for this `TIME` after an operator's move (default 10m)")
}
