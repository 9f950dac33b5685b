package socket

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// quickBytes is the most that one unannounced call may copy. Nothing can
// interrupt such a call, so a collection would have to wait for it.
const quickBytes = 64 << 10

func newSocket(conn net.Conn) net.Conn {
	tcp, isTCP := conn.(*net.TCPConn)
	if !isTCP {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	return &socket{Conn: tcp, raw: raw, read: newCall(unix.SYS_READ), write: newCall(unix.SYS_WRITE), peek: newPeek()}
}

type socket struct {
	net.Conn
	raw               syscall.RawConn
	read, write, peek *call
}

// A call holds the argument and the results of a system call. It is used again and
// again, because a new closure for each call would be an allocation.
type call struct {
	// try makes the call. It returns false if the socket must first become ready.
	try    func(fd uintptr) bool
	buffer []byte
	count  uintptr
	errno  syscall.Errno
}

func newCall(number uintptr) *call {
	c := &call{}
	c.try = func(fd uintptr) bool {
		for {
			c.count, _, c.errno = unix.RawSyscall(number, fd, uintptr(unsafe.Pointer(&c.buffer[0])), uintptr(len(c.buffer)))
			if c.errno != unix.EINTR {
				return c.errno != unix.EAGAIN
			}
		}
	}
	return c
}

func newPeek() *call {
	c := &call{buffer: make([]byte, 1)}
	c.try = func(fd uintptr) bool {
		c.count, _, c.errno = unix.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&c.buffer[0])), 1, unix.MSG_PEEK, 0, 0)
		return true
	}
	return c
}

func (s *socket) Read(p []byte) (int, error) {
	if len(p) == 0 || len(p) > quickBytes {
		return s.Conn.Read(p)
	}
	s.read.buffer = p
	err := s.raw.Read(s.read.try)
	s.read.buffer = nil
	switch {
	case err != nil || s.read.errno != 0:
		return 0, s.failure("read", err, s.read.errno)
	case s.read.count == 0:
		return 0, io.EOF
	}
	return int(s.read.count), nil
}

func (s *socket) Write(p []byte) (written int, err error) {
	if len(p) > quickBytes {
		return s.Conn.Write(p)
	}
	for written < len(p) {
		s.write.buffer = p[written:]
		err := s.raw.Write(s.write.try)
		s.write.buffer = nil
		if err != nil || s.write.errno != 0 {
			return written, s.failure("write", err, s.write.errno)
		}
		written += int(s.write.count)
	}
	return written, nil
}

// WriteString saves a bufio.Writer from copying a long string through its buffer.
func (s *socket) WriteString(text string) (int, error) {
	return s.Write(unsafe.Slice(unsafe.StringData(text), len(text))) // Write only reads them.
}

func (s *socket) HungUp() bool {
	if s.raw.Read(s.peek.try) != nil {
		return true
	}
	if s.peek.errno == 0 {
		return s.peek.count == 0
	}
	return s.peek.errno == unix.ECONNRESET || s.peek.errno == unix.ETIMEDOUT
}

// failure returns the error that an ordinary connection would have given.
func (s *socket) failure(operation string, waiting error, errno syscall.Errno) error {
	cause := os.NewSyscallError(operation, errno)
	if wrapped, ok := waiting.(*net.OpError); ok { //nolint:errorlint // Only the outermost is replaced.
		cause = wrapped.Err
	}
	return &net.OpError{Op: operation, Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: cause}
}
