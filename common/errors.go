package common

import (
	"errors"
	"fmt"
)

// The kinds of failure. Test for them with errors.Is.
var (
	// ErrNotFound means that a key has no value.
	ErrNotFound = errors.New("no such key")
	// ErrNoOwner means that no server has been given a key's range.
	ErrNoOwner = errors.New("no server owns the key")
	// ErrWrongServer means that the one server that was asked does not hold a key.
	ErrWrongServer = errors.New("the server does not hold the key")
	// ErrUnavailable means that time ran out, and the call certainly changed nothing.
	ErrUnavailable = errors.New("unavailable")
	// ErrUnknownOutcome means that a write may have been applied, wholly or in part.
	ErrUnknownOutcome = errors.New("outcome unknown")
	// ErrConditionFailed means that a conditional write was not made.
	ErrConditionFailed = errors.New("the condition does not hold")
	// ErrNotInteger means that the value to increment is not a 64-bit decimal number.
	ErrNotInteger = errors.New("the value is not an integer")
	// ErrOverflow means that an increment's sum would not fit in 64 bits.
	ErrOverflow = errors.New("the sum would overflow")
	// ErrFull means that a server has no room for a write, and nothing changed.
	ErrFull = errors.New("the server is full")
	// ErrInvalid means that the input was wrong or past a limit, and nothing changed.
	ErrInvalid = errors.New("invalid request")
)

// invalidError is an ErrInvalid that reads as its own sentence.
type invalidError string

func (e invalidError) Error() string { return string(e) }
func (e invalidError) Unwrap() error { return ErrInvalid }

func invalid(format string, args ...any) error { return invalidError(fmt.Sprintf(format, args...)) }
