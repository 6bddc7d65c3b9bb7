"""Looks up users and groups in a node's own files. A directory service could hang."""

from typing import List, NamedTuple, Optional

from .node import Node, fields


class Account(NamedTuple):
    """One line of /etc/passwd."""

    name: str
    uid: str
    home: str


def parse_passwd(text: str) -> List[Account]:
    """Return the accounts in lines such as `ana:x:1000:1000:Ana:/home/ana:/bin/bash`."""
    accounts = []
    for line in text.splitlines():
        columns = line.split(":")
        if len(columns) > 5:
            accounts.append(Account(name=columns[0], uid=columns[2], home=columns[5]))
    return accounts


def find_by_uid(passwd: str, uid: int) -> Optional[Account]:
    """Return the first account with this id in the text of a passwd file."""
    for account in parse_passwd(passwd):
        if account.uid == str(uid):
            return account
    return None


def user_name(node: Node, uid: int) -> str:
    """Return a user's name, or the id as text if /etc/passwd does not have the user."""
    return _name_in(node, "/etc/passwd", uid)


def group_name(node: Node, gid: int) -> str:
    """Return a group's name, or the id as text if /etc/group does not have the group."""
    return _name_in(node, "/etc/group", gid)


def _name_in(node: Node, path: str, number: int) -> str:
    """Look up an id in lines such as `video:x:44:ana`."""
    for name, rest in fields(node.read_if_present(path), ":"):
        columns = rest.split(":")
        if len(columns) > 1 and columns[1] == str(number):
            return name
    if number == 0:
        return "root"
    return str(number)
