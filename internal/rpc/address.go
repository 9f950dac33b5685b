package rpc

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var hostName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}$`)

// ParseAddress returns text as HOST:PORT. A bare port, and localhost, mean
// 127.0.0.1, so that one server has one name.
func ParseAddress(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = "localhost", text
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if host == "" {
		host = "0.0.0.0"
	}
	ip, ipErr := netip.ParseAddr(host)
	if ipErr == nil {
		host = ip.Unmap().String()
	}
	validHost := hostName.MatchString(host) || ipErr == nil && (ip.Zone() == "" || hostName.MatchString(ip.Zone()))
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || !validHost {
		return "", fmt.Errorf("%.80q is not an address; write PORT or HOST:PORT, with a port up to 65535", text)
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

// ParseAddresses normalizes a comma-separated list of addresses.
func ParseAddresses(text string) ([]string, error) {
	addresses := strings.Split(text, ",")
	for i, one := range addresses {
		var err error
		if addresses[i], err = ParseAddress(strings.TrimSpace(one)); err != nil {
			return nil, err
		}
	}
	return addresses, nil
}

// advertisedAddress returns the address that others should dial to reach a program
// that was asked to listen on listen and got bound. advertise may be empty.
func advertisedAddress(listen, bound, advertise string) (string, error) {
	if advertise != "" {
		return ParseAddress(advertise)
	}
	host, _, err := net.SplitHostPort(listen)
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(bound)
	return net.JoinHostPort(host, port), err
}

// IsWildcard reports whether address stands for every interface, and so is no
// use to a peer.
func IsWildcard(address string) bool {
	parsed, err := netip.ParseAddrPort(address)
	return err == nil && parsed.Addr().IsUnspecified()
}

// IsLoopback reports whether a normalized address is certainly out of other
// machines' reach. A host name may resolve to anything, so it is not.
func IsLoopback(address string) bool {
	parsed, err := netip.ParseAddrPort(address)
	return err == nil && parsed.Addr().IsLoopback()
}

// ParseHost returns the name or IP address by which a machine is dialled, as a
// certificate spells it. A port after it is dropped.
func ParseHost(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil || strings.Trim(port, "0123456789") != "" {
		host = strings.Trim(text, "[]")
	}
	ip, err := netip.ParseAddr(host)
	if err == nil && !ip.IsUnspecified() {
		return ip.Unmap().WithZone("").String(), nil
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	onlyNumbers := strings.Trim(host, "0123456789.") == ""
	if onlyNumbers || !hostName.MatchString(host) || slices.Contains(strings.Split(host, "."), "") {
		return "", fmt.Errorf("%.80q is not a host that others can dial; write a name or an IP address, such as db1 or 10.0.0.5", text)
	}
	return host, nil
}
