package rpc

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOneServerHasOneName(t *testing.T) {
	for want, spellings := range map[string][]string{
		"127.0.0.1:13101":   {"13101", "013101", "localhost:13101", "LocalHost:13101", "[::ffff:127.0.0.1]:13101"},
		"127.0.0.1:0":       {"0"},
		"0.0.0.0:65535":     {":65535"},
		"bear:713":          {"bear:0713"},
		"[::1]:80":          {"[0:0:0:0:0:0:0:1]:80"},
		"[fe80::a%eth0]:80": {"[FE80::A%eth0]:80"},
	} {
		for _, text := range append(spellings, want) {
			got, err := ParseAddress(text)
			require.NoError(t, err, text)
			assert.Equal(t, want, got, text)
		}
	}
}

func TestWhatIsNoAddressIsRefused(t *testing.T) {
	for _, text := range []string{
		"", "bear", "bear:", ":", "65536", "-1", "+80", "bear:http", "a b:1", "a,b:1", "-x:1", "a\n:1", "::1:80",
		"http://bear:1", "[fe80::1%\x1b]:1", strings.Repeat("a", 254) + ":1",
	} {
		_, err := ParseAddress(text)
		assert.ErrorContains(t, err, "is not an address", "%q", text)
	}
}

func TestList(t *testing.T) {
	addresses, err := ParseAddresses("1, bear:2,localhost:3")
	require.NoError(t, err)
	assert.Equal(t, []string{"127.0.0.1:1", "bear:2", "127.0.0.1:3"}, addresses)
	for _, text := range []string{"", "1,", "1,bear"} {
		_, err := ParseAddresses(text)
		assert.Error(t, err, text)
	}
}

func TestAdvertised(t *testing.T) {
	for _, c := range []struct{ listen, bound, advertise, want string }{
		{"127.0.0.1:0", "127.0.0.1:4000", "", "127.0.0.1:4000"},
		{"bear:0", "192.0.2.1:4000", "", "bear:4000"},
		{"0.0.0.0:4000", "[::]:4000", "bear:5000", "bear:5000"},
	} {
		got, err := advertisedAddress(c.listen, c.bound, c.advertise)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
	_, err := advertisedAddress("0.0.0.0:1", "[::]:1", "bear")
	assert.Error(t, err)
}

func TestWildcard(t *testing.T) {
	for address, want := range map[string]bool{"0.0.0.0:1": true, "[::]:1": true, "127.0.0.1:1": false, "bear:1": false} {
		assert.Equal(t, want, IsWildcard(address), address)
	}
}

func TestLoopback(t *testing.T) {
	for address, want := range map[string]bool{"127.0.0.2:1": true, "[::1]:1": true, "0.0.0.0:1": false, "[::]:1": false, "10.0.0.5:1": false, "bear:1": false} {
		assert.Equal(t, want, IsLoopback(address), address)
	}
}

func TestHost(t *testing.T) {
	for text, want := range map[string]string{"DB1.example.": "db1.example", "db1:13100": "db1", "10.0.0.5": "10.0.0.5", "[::1]": "::1", "[fe80::1%eth0]:1": "fe80::1"} {
		host, err := ParseHost(text)
		assert.NoError(t, err)
		assert.Equal(t, want, host)
	}
	for _, text := range []string{"", "13100", ":13100", "0.0.0.0", "::", "10.0.0.256", "a..b", "a b", "https://db1", "bär"} {
		_, err := ParseHost(text)
		assert.ErrorContains(t, err, "is not a host", text)
	}
}
