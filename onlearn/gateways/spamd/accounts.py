"""Whose name a client may give. The protocol has no passwords, but Linux knows who owns a local socket."""

import ipaddress
import os
import pwd
import socket
import struct
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

# Everybody's mail passes through these anyway.
MAIL_SERVERS = (
    "root", "vmail", "postfix", "dovecot", "Debian-exim", "exim", "_rspamd", "rspamd", "debian-spamd",
    "spamd", "spamass-milter", "sa-milt",
)  # fmt: skip

# See sock_diag(7). After its head, the query has an `inet_diag_req_v2` and the answer an `inet_diag_msg`.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _REQUEST, _ALL, _LISTENING = 4, 20, 1, 0xFFFFFFFF, 10
_QUERY = struct.Struct("=IHH8xBB2xIHH16s16sIII")
_ANSWER = struct.Struct("=4xH11xB62xII")


class Accounts:
    """`trusted` are the accounts, by name or number, and the networks that may give any name."""

    def __init__(self, trusted: Collection[str | Network]) -> None:
        self._names = {*MAIL_SERVERS, str(os.geteuid()), *(each for each in trusted if isinstance(each, str))}
        self._networks = [each for each in trusted if not isinstance(each, str)]
        self._kernel = socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG)
        # Looking an account up may mean asking a directory server.
        self.may_name = lru_cache(4096)(self._may_name)

    def close(self) -> None:
        self._kernel.close()

    def trusts_network_of(self, host: str) -> bool:
        return any(ipaddress.ip_address(host) in network for network in self._networks)

    def owner_of(self, client: tuple[str, int], server: tuple[str, int]) -> int | None:
        """The account at the client's end of a TCP connection. None if that is not open on this machine."""
        family = socket.AF_INET6 if ":" in client[0] else socket.AF_INET
        ports = socket.htons(client[1]), socket.htons(server[1])
        hosts = (socket.inet_pton(family, end[0].partition("%")[0]) for end in (client, server))
        head = _QUERY.size, _SOCK_DIAG_BY_FAMILY, _REQUEST, family, socket.IPPROTO_TCP, _ALL
        self._kernel.send(_QUERY.pack(*head, *ports, *hosts, 0, _ALL, _ALL))
        kind, state, uid, inode = _ANSWER.unpack_from(self._kernel.recv(1024).ljust(_ANSWER.size, b"\0"))
        # A socket that has been closed has no inode, and seems to be root's. For one that is gone, Linux
        # answers with a listener on its port.
        return uid if kind == _SOCK_DIAG_BY_FAMILY and inode and state != _LISTENING else None

    def _may_name(self, uid: int, user: str | None) -> bool:
        """No user is the postmaster."""
        if str(uid) in self._names:
            return True
        with suppress(KeyError):
            name = pwd.getpwuid(uid).pw_name
            if name in self._names or name.lower() == (user or "").lower():
                return True
        # Several names may share a number.
        with suppress(KeyError):
            return user is not None and pwd.getpwnam(user.lower()).pw_uid == uid
        return False
