//go:build !linux && !darwin

package storage

func watchSpace(string) func() (free, used int64) { return nil }
