package raftlog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// This file is how an empty member asks for a place in a group that exists. Each
// function makes one attempt, and returns what it lacks. An error is final.

func (l *raftLog) askToReplace(address string, info *protocol.MemberInfo) (waitingFor string, err error) {
	peer, err := l.pool.Peer(l.life, address)
	if err != nil {
		return address, nil
	}
	size, wanted := len(info.Roster.Members), len(l.options.Members)
	mayHaveResized := peer.ClusterVersion >= protocol.Version2
	if !mayHaveResized {
		size = len(info.Members)
	}
	old, isListed := l.findInRoster(l.options.Replace, info.Roster)
	switch {
	case size > wanted || size < wanted && !mayHaveResized:
		return "", fmt.Errorf("the group has %d members, not %d; correct --members", size, wanted)
	case l.options.Replace == "":
		return "", fmt.Errorf("the group exists already, and %s is empty, so this member has forgotten its votes; bring back its directory, or seat it anew with --replace and the dead member's address, for example: --replace %s (to grow the group, use --add-to in place of --members)", l.options.Disk, l.Address)
	case mayHaveResized && !isListed && size == wanted:
		return "", noMemberAt(old)
	}
	return l.askForSeat(l.others(), &protocol.Replace{Old: old, New: protocol.Member{ID: l.id, Address: l.Address}})
}

func (l *raftLog) askToAdd() (waitingFor string, err error) {
	addresses := l.options.AddVia
	if l.Name != "" {
		if addresses, err = l.lookUpGroup(); protocol.Refused(err, protocol.Invalid) {
			return "", err
		} else if err != nil {
			return "the controller: " + rpc.Reason(err), nil
		}
	}
	addresses = slices.DeleteFunc(slices.Clone(addresses), func(address string) bool { return address == l.Address })
	if len(addresses) == 0 {
		return "", errors.New("no other member is known, so there is nobody to copy from; give --add-to a running member's address, or its group's name")
	}
	for _, address := range addresses {
		info, err := protocol.Expect[*protocol.MemberInfo](l.pool.CallAddress(l.life, address, &protocol.Hello{}))
		switch {
		case protocol.Refused(err, protocol.Invalid):
			return "", err
		case err != nil || len(info.Roster.Members) == 0:
			continue
		case info.Role != l.Role || info.Name != l.Name:
			return "", fmt.Errorf("%s is %s, so this member cannot join it; correct --add-to", address, describeProgram(info.Role, info.Name))
		}
		if _, chosen := l.settings(); chosen {
			if err := l.compareSettings(address, info); err != nil {
				return "", err
			}
		}
		old, _ := l.findInRoster(l.options.Replace, info.Roster)
		return l.askForSeat([]string{address}, &protocol.AddMember{Old: old, New: protocol.Member{ID: l.id, Address: l.Address}})
	}
	return "an answer from " + strings.Join(addresses, " or "), nil
}

// lookUpGroup asks the controller for the addresses of the server that has this member's name.
func (l *raftLog) lookUpGroup() ([]string, error) {
	config, err := protocol.Expect[*protocol.Config](l.pool.Call(l.life, protocol.Group{Members: l.options.AddVia}, &protocol.Query{}))
	if err != nil {
		return nil, err
	}
	for _, group := range config.Groups {
		if group.Name == l.Name {
			return group.Members, nil
		}
	}
	return nil, protocol.Refuse(protocol.Invalid, "the cluster has no server called %s; give --add-to a name from the first column of status", l.Name)
}

// findInRoster returns an address as the roster spells it.
func (l *raftLog) findInRoster(address string, roster protocol.Roster) (spelled string, isListed bool) {
	var addresses []string
	for _, member := range roster.Members {
		addresses = append(addresses, member.Address)
	}
	spelled = l.pool.FindAddress(l.life, address, addresses)
	return spelled, slices.Contains(addresses, spelled)
}

func (l *raftLog) askForSeat(members []string, request protocol.Message) (waitingFor string, err error) {
	_, err = l.pool.Call(l.life, protocol.Group{Members: members}, request)
	if err == nil || protocol.Refused(err, protocol.Invalid) {
		return "", err
	}
	return "a seat: " + rpc.Reason(err), nil
}
