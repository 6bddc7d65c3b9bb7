"""Works out one package transaction in a scratch folder, and prints it as JSON. The host is not changed.

Its arguments are the package manager, and a JSON object with each role's request. A request has `repositories`, `sets`
and `removable`. A set of packages has:

  install, optional   names, or alternatives such as "a|b"
  version             a regular expression, without the epoch
  family              patterns for the installed packages that move to that version with the set
  rivals              patterns for the members of the family that must make way instead

This file is sent alone, and runs on Python 3.6.
"""

import contextlib
import glob
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from fnmatch import fnmatchcase
from typing import Any, Dict, Iterable, Iterator, List, NamedTuple, Optional, Set, Tuple

Json = Dict[str, Any]
Versions = Dict[str, List[str]]  # by name, newest first
HEADER = "# Written by gpupolicy.\n"
LOCKS = "/etc/dnf/plugins/versionlock.list"
# One role's locks, from the line "# BEGIN gpupolicy nvidia" to the line "# END gpupolicy nvidia".
LOCK_BLOCK = r"(?ms)^# BEGIN gpupolicy (\w+)$.*?^# END gpupolicy \1$\n?"
# gpgcheck=0 without repo_gpgcheck=1. Signed metadata vouches for the packages too.
UNSIGNED_RPMS = r"(?ims)\A(?!.*^repo_gpgcheck *= *1).*^gpgcheck *= *(0|no|false)"
# [trusted=yes] in a .list file, or "Trusted: yes" in a .sources file.
UNSIGNED_DEBS = r"(?i)(trusted|allow-insecure)(=|: *)yes"
# A line of `apt-cache madison`: nvidia-imex | 595.91.07-1 | https://example.com/repo Packages
OFFERED_DEB = r"(?m)^ *([^\s:]+) \| +(\S+) \|.* Packages$"
# A line of `apt-get --simulate`: Inst nvidia-imex [580.95.05-1] (595.91.07-1 localhost [amd64])
SIMULATED_INSTALL = r"(?m)^(?:Inst|Conf) (\S+) (?:\[\S+\] )?\((\S+)"


class StopError(Exception):
    """Why nothing may be changed."""


class Transaction(NamedTuple):
    """What a simulation would install and remove, and the command that does it."""

    installs: Dict[str, str]
    removes: List[str]
    command: List[str]


class Package(NamedTuple):
    """A package of which the host has some files or all."""

    name: str
    version: str
    is_complete: bool  # a transaction that failed or was cut short leaves packages that are not


def _read(path: str) -> str:
    with contextlib.suppress(FileNotFoundError), open(path, encoding="utf-8", errors="replace") as file:
        return file.read()
    return ""


def _write(path: str, text: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


def _with_header(text: str) -> str:
    """Return a file's content. It stays empty, which means that the file is not wanted, if there is no text."""
    if not text:
        return ""
    return HEADER + text


def run_command(argv: List[str], stdin: str = "") -> str:
    """Return all that a command prints. Raise StopError if it fails."""
    environment = dict(os.environ, LC_ALL="C")
    try:
        done = subprocess.run(
            argv, input=stdin.encode(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment, check=False
        )
    except FileNotFoundError:
        raise StopError(f"{argv[0]} is not installed") from None
    output = done.stdout.decode(errors="replace")
    if done.returncode:
        last_lines = " ".join(output.splitlines()[-12:])
        raise StopError(f"{argv[0]} failed: {last_lines}")
    return output


def matches_any(name: str, patterns: Iterable[str]) -> bool:
    """Say whether a name matches one of these shell patterns."""
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def dpkg_packages() -> List[Package]:
    """Return the packages that dpkg has on disk. dpkg-query prints lines like: installed bash 5.2.15-2"""
    listing = run_command(["dpkg-query", "-W", "-f", "${db:Status-Status} ${Package} ${Version}\n"])
    packages = []
    for line in listing.splitlines():
        words = line.split()
        # "config-files" is what remains after a removal.
        if len(words) == 3 and words[0] not in ("not-installed", "config-files"):
            packages.append(Package(words[1], words[2], is_complete=words[0] == "installed"))
    return packages


def locked_by_the_site(versionlock_list: str) -> Set[str]:
    """Return the names that dnf's versionlock has outside our blocks. A line is: slurm-0:24.11-1.*"""
    locks = re.findall(r"(?m)^(?:\d+:)?([\w*].*)", re.sub(LOCK_BLOCK, "", versionlock_list))
    return {re.sub(r"-(?:\d+:)?[\d*][^-]*-[^-]*$", "", lock) for lock in locks}


def _signing_key(repository: Json, scratch: str) -> str:
    """Return a repository's public key, after checking its fingerprint if one is given."""
    source = repository["key"]
    is_secure = source.startswith(("https://", "/"))
    if not is_secure and not (source and repository["fingerprint"]):
        raise StopError(
            repository["url"] + " needs a signing key: an https address, a path, or any address with a fingerprint"
        )
    address = source
    if source.startswith("/"):
        address = "file://" + source
    try:
        with urllib.request.urlopen(address, timeout=60) as answer:
            key: str = answer.read(1 << 20).decode(errors="replace")
    except (OSError, ValueError) as error:
        raise StopError(f"cannot get the key {source}: {error}") from None
    if "-----BEGIN PGP PUBLIC KEY BLOCK-----" not in key:
        raise StopError(f"{source} is not an ASCII-armoured public key")
    if repository["fingerprint"]:
        listing = run_command(["gpg", "--homedir", scratch, "--batch", "--with-colons", "--show-keys"], key)
        found = re.findall(r"(?m)^pub:.*\nfpr:+(\w+)", listing)
        allowed = repository["fingerprint"].replace(" ", "").upper().split(",")
        if not found or not set(found) <= set(allowed):
            raise StopError("{} holds the key {}, not {}".format(source, ", ".join(found), repository["fingerprint"]))
    return key


def _site_entries(url: str, suite: str, entries: Iterable[str], unsigned: str) -> List[str]:
    """Return the site's own entries for a repository. Raise StopError if one matches the pattern `unsigned`.

    The roles use such an entry, because a second entry for one address, with another key, would break every update.
    """
    address = r"[\s=:]{}/?(?:\s|$)".format(re.escape(url.rstrip("/")))
    same = [entry for entry in entries if re.search(address, entry) and suite.strip("./") in entry]
    if any(re.search(unsigned, entry) for entry in same):
        raise StopError(f"this host uses {url} without checking signatures")
    return same


def _first_matching(versions: List[str], pattern: str) -> Optional[str]:
    """Return the first version that matches a regular expression, which leaves out the epoch."""
    for version in versions:
        if re.match(pattern, re.sub(r"^\d+:", "", version)):
            return version
    return None


def _names_in(package_set: Json) -> List[str]:
    """Return every name and pattern that a set of packages mentions."""
    names: Set[str] = set()
    for key in ("install", "optional", "family"):
        for entry in package_set.get(key, []):
            names.update(entry.split("|"))
    return sorted(names)


def _installed_family(package_set: Json, installed: Versions) -> List[str]:
    """Return the installed members of a set's family. A set without a version moves no family."""
    if not package_set.get("version"):
        return []
    return [name for name in installed if matches_any(name, package_set.get("family", []))]


def _find(entry: str, pattern: str, installed: Versions, offered: Versions) -> Optional[Tuple[str, str]]:
    """Return the name and version of the first alternative that has a matching version. Installed ones come first."""
    for known in (installed, offered):
        for name in entry.split("|"):
            version = _first_matching(known.get(name, []), pattern)
            if version:
                return name, version
    return None


def _not_offered(entry: str, label: str, offered: Versions) -> StopError:
    versions: Set[str] = set()
    for name in entry.split("|"):
        versions.update(offered.get(name, []))
    others = ", ".join(sorted(versions)[-8:]) or "no such package"
    names = entry.replace("|", " or ")
    return StopError(f"no repository has {names} {label}; they offer {others}")


def choose_versions(sets: List[Json], installed: Versions, offered: Versions) -> Dict[str, str]:
    """Return the version of each package that the sets name. "" leaves the version to the package manager."""
    chosen: Dict[str, str] = {}
    for package_set in sets:
        pattern = package_set.get("version", "")
        required = package_set.get("install", [])
        rivals = package_set.get("rivals", [])
        followers = [name for name in _installed_family(package_set, installed) if not matches_any(name, rivals)]
        for entry in required + package_set.get("optional", []) + followers:
            found = _find(entry, pattern, installed, offered)
            if found is None:
                if entry in required:
                    raise _not_offered(entry, package_set.get("label", ""), offered)
                continue
            name, version = found
            if pattern:
                chosen[name] = version
            else:
                chosen.setdefault(name, "")
    return chosen


def _left_behind(sets: List[Json], installed: Versions) -> List[str]:
    """Return the installed members of a family that have another version, or are rivals."""
    names = []
    for package_set in sets:
        for name in sorted(_installed_family(package_set, installed)):
            is_rival = matches_any(name, package_set.get("rivals", []))
            if is_rival or not _first_matching(installed[name], package_set["version"]):
                names.append(name)
    return names


def _not_installed(chosen: Dict[str, str], installed: Versions) -> Dict[str, str]:
    missing = {}
    for name, version in sorted(chosen.items()):
        if name not in installed or (version and version not in installed[name]):
            missing[name] = version
    return missing


def _specs(wanted: Dict[str, str], separator: str) -> List[str]:
    """Return each name with its version, or alone if any version will do."""
    specs = []
    for name, version in wanted.items():
        if version:
            specs.append(name + separator + version)
        else:
            specs.append(name)
    return specs


class Apt:
    """Simulates apt, with package lists of its own in a scratch folder."""

    def __init__(self, scratch: str) -> None:
        self.scratch = scratch
        self.warnings = ""
        self.options: List[str] = []
        self.held = set(run_command(["apt-mark", "showhold"]).split())
        # An incomplete package counts as missing, so that the transaction finishes it.
        self.installed = {package.name: [package.version] for package in dpkg_packages() if package.is_complete}

    @staticmethod
    def _enabled_site_entries() -> List[str]:
        entries = []
        for path in ["/etc/apt/sources.list", *glob.glob("/etc/apt/sources.list.d/*")]:
            if "/gpupolicy-" in path or not path.endswith((".list", ".sources")):
                continue
            text = re.sub(r"(?m)^\s*#.*\n?", "", _read(path))
            if path.endswith(".list"):
                entries += text.split("\n")
            else:
                entries += text.split("\n\n")
        return [entry for entry in entries if not re.search(r"(?im)^Enabled: *no", entry)]

    def files(self, owner: str, request: Json) -> Dict[str, str]:
        """Return the keys, repositories and pins of one role's request, by path."""
        entries = self._enabled_site_entries()
        files = {}
        sources = ""
        for repository in request["repositories"]:
            if _site_entries(repository["url"], repository["suite"], entries, UNSIGNED_DEBS):
                continue
            key = "/etc/apt/keyrings/gpupolicy-{name}.asc".format(**repository)
            files[key] = _signing_key(repository, self.scratch)
            sources += "deb [signed-by={}] {url} {suite} {components}\n".format(key, **repository)
        pins = ""
        for package_set in request["sets"]:
            if package_set.get("version"):
                pins += "\nPackage: {}\n".format(" ".join(_names_in(package_set)))
                pins += "Pin: version /^([0-9]+:)?{}/\nPin-Priority: 1001\n".format(package_set["version"])
        files[f"/etc/apt/sources.list.d/gpupolicy-{owner}.list"] = _with_header(sources)
        # Of several pins for one package the first counts, so this file sorts early.
        files[f"/etc/apt/preferences.d/00-gpupolicy-{owner}"] = _with_header(pins)
        return files

    def load(self, files: Dict[str, str], names: Set[str]) -> Versions:
        """Refresh the package lists with `files` in place of the host's, and return the versions of `names`."""
        for folder in ("/etc/apt/sources.list.d", "/etc/apt/preferences.d", "/var/lib/apt/lists"):
            os.makedirs(self.scratch + folder)
            for path in glob.glob(folder + "/*"):
                if os.path.isfile(path):
                    shutil.copy2(path, self.scratch + path)
        for path, text in files.items():
            _write(self.scratch + path, text.replace("signed-by=", "signed-by=" + self.scratch))
        # The host's hooks would record an update that its own lists did not get.
        hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success", "Post-Invoke-Stats")
        _write(f"{self.scratch}/apt.conf", "".join(f"#clear APT::Update::{hook};\n" for hook in hooks))
        self.options = [
            "-c",
            f"{self.scratch}/apt.conf",
            f"-oDir::Etc::SourceParts={self.scratch}/etc/apt/sources.list.d",
            f"-oDir::Etc::PreferencesParts={self.scratch}/etc/apt/preferences.d",
            f"-oDir::State::Lists={self.scratch}/var/lib/apt/lists",
            f"-oDir::Cache::pkgcache={self.scratch}/pkgcache.bin",
            f"-oDir::Cache::srcpkgcache={self.scratch}/srcpkgcache.bin",
        ]
        update = run_command(["apt-get", *self.options, "update"])
        self.warnings = " ".join(re.findall(r"(?m)^W: (Failed.*)", update))

        listing = run_command(["apt-cache", *self.options, "madison", *sorted(names)])
        offered: Versions = {}
        for name, version in re.findall(OFFERED_DEB, listing):
            offered.setdefault(name, []).append(version)
        return offered

    def simulate(self, wanted: Dict[str, str], dispensable: List[str]) -> Transaction:
        """Return the transaction that installs `wanted`.

        apt gives up on some conflicts with packages that were installed by hand. It is then told that the
        `dispensable` packages may go.
        """
        try:
            return self._simulate(wanted, [])
        except StopError:
            if not dispensable:
                raise
            return self._simulate(wanted, dispensable)

    def _simulate(self, wanted: Dict[str, str], unwanted: List[str]) -> Transaction:
        command = [
            "apt-get",
            "install",
            "--yes",
            "--allow-downgrades",
            "--no-install-recommends",
            "-oAPT::Get::AutomaticRemove=no",
            "-oDPkg::Lock::Timeout=600",
            "-oDPkg::Options::=--force-confold",
        ]
        specs = _specs(wanted, "=") + [f"{name}-" for name in unwanted]
        # Without the last option a held package would end the simulation before it could be named.
        output = run_command([*command, *self.options, "--simulate", "--allow-change-held-packages", *specs])
        installs = dict(re.findall(SIMULATED_INSTALL, output))
        removes = re.findall(r"(?m)^(?:Remv|Purg) (\S+)", output)
        for name, version in installs.items():
            if name in wanted or name in self.installed:
                command.append(f"{name}={version}")
        if removes:
            command += [f"{name}-" for name in removes]
        else:
            command.append("--no-remove")
        return Transaction(installs, removes, command)

    def locks(self, requests: Dict[str, Json], after: Versions) -> Dict[str, str]:
        """Return no file, because apt's pins are among `files`."""
        return {}


class Dnf:
    """Simulates dnf 4 through its Python API, with a cache of its own in a scratch folder."""

    def __init__(self, scratch: str) -> None:
        try:
            self.dnf: Any = __import__("dnf")
        except ImportError:
            raise StopError(f"{sys.executable} cannot import dnf; use the system's own Python, with dnf 4") from None
        self.scratch = scratch
        self.warnings = ""
        self.held = locked_by_the_site(_read(LOCKS))
        self.base = self.dnf.Base()
        self.base.conf.read()
        self.base.conf.substitutions.update_from_etc("/")
        self.base.conf.cachedir = f"{scratch}/cache"
        self.base.conf.persistdir = f"{scratch}/state"
        self.base.conf.install_weak_deps = False
        self.base.conf.clean_requirements_on_remove = False
        self.installed: Versions = {}
        self.reused: List[str] = []  # the ids of the site's repositories that stand in for ours

    @staticmethod
    def _enabled_site_sections() -> List[str]:
        sections = []
        for path in glob.glob("/etc/yum.repos.d/*.repo"):
            if "/gpupolicy-" not in path:
                sections += re.sub(r"(?m)^\s*#.*", "", _read(path)).split("\n[")
        return [section for section in sections if not re.search(r"(?im)^enabled *= *(0|no|false)", section)]

    def files(self, owner: str, request: Json) -> Dict[str, str]:
        """Return the keys and repositories of one role's request, by path."""
        sections = self._enabled_site_sections()
        files = {}
        sources = ""
        for repository in request["repositories"]:
            same = _site_entries(repository["url"], "", sections, UNSIGNED_RPMS)
            for section in same:
                self.reused += re.findall(r"(?m)^\[?([^\]\n]+)\]", section)[:1]
            if same:
                continue
            key = "/etc/pki/rpm-gpg/gpupolicy-{name}.asc".format(**repository)
            files[key] = _signing_key(repository, self.scratch)
            sources += "[gpupolicy-{name}]\nname={name}\nbaseurl={url}\n".format(**repository)
            # module_hotfixes shows the packages of every module stream, so that the version alone selects.
            sources += f"gpgcheck=1\ngpgkey=file://{key}\nmodule_hotfixes=1\n"
        files[f"/etc/yum.repos.d/gpupolicy-{owner}.repo"] = _with_header(sources)
        return files

    def load(self, files: Dict[str, str], names: Set[str]) -> Versions:
        """Read the repositories with `files` in place of the host's, and return the versions of every package."""
        texts = {path: _read(path) for path in glob.glob("/etc/yum.repos.d/*.repo")}
        texts.update(files)
        for path, text in texts.items():
            _write(self.scratch + path, text)
        self.base.conf.reposdir = [f"{self.scratch}/etc/yum.repos.d"]
        try:
            self.base.init_plugins(disabled_glob=["versionlock"])
            self.base.pre_configure_plugins()
            self.base.read_all_repos()
            self.base.configure_plugins()
            for name in self.reused:
                self.base.repos[name].module_hotfixes = True
            self.base.fill_sack()
        except self.dnf.exceptions.Error as error:
            raise StopError(f"dnf failed: {error}") from None
        self.installed.update(self._versions(self.base.sack.query().installed()))
        return self._versions(self.base.sack.query().available())

    @staticmethod
    def _versions(packages: Any) -> Versions:
        found: Versions = {}
        for package in sorted(packages, reverse=True):
            found.setdefault(package.name, []).append(f"{package.epoch}:{package.version}-{package.release}")
        return found

    def simulate(self, wanted: Dict[str, str], dispensable: List[str]) -> Transaction:
        """Return the transaction that installs `wanted`. dnf finds by itself what must go."""
        try:
            for spec in _specs(wanted, "-"):
                self.base.install(spec)
            self.base.resolve(allow_erasing=True)
        except self.dnf.exceptions.Error as error:
            raise StopError(f"dnf failed: {error}") from None
        coming = self.base.transaction.install_set
        installs = {name: versions[0] for name, versions in self._versions(coming).items()}
        removes = sorted({package.name for package in self.base.transaction.remove_set} - set(installs))
        # Ours are the only locks that the transaction meets, and they still name the old versions.
        command = [
            "dnf",
            "install",
            "--assumeyes",
            "--refresh",
            "--disableplugin=versionlock",
            "--setopt=install_weak_deps=False",
            "--setopt=clean_requirements_on_remove=False",
        ]
        command += [f"--setopt={name}.module_hotfixes=1" for name in self.reused]
        if removes:
            command.append("--allowerasing")
        command += sorted(str(package) for package in coming)
        return Transaction(installs, removes, command)

    def locks(self, requests: Dict[str, Json], after: Versions) -> Dict[str, str]:
        """Return versionlock's list, with a new block for each request. `after` has the versions to lock."""
        text = _read(LOCKS)
        blocks = [block.group(0) for block in re.finditer(LOCK_BLOCK, text) if block.group(1) not in requests]
        for owner, request in requests.items():
            lines = "".join(self._lock_lines(request["sets"], after))
            if lines:
                blocks.append(f"# BEGIN gpupolicy {owner}\n{lines}# END gpupolicy {owner}\n")
        site_lines = re.sub(LOCK_BLOCK, "", text).rstrip("\n")
        if site_lines:
            site_lines += "\n"
        text = site_lines + "".join(sorted(blocks))
        return {LOCKS: text or "\n"}  # an empty text would delete the file

    @staticmethod
    def _lock_lines(sets: List[Json], after: Versions) -> List[str]:
        lines = set()
        for package_set in sets:
            # Headers are `unlocked`, because they are asked for only while they are missing.
            if not package_set.get("version") or package_set.get("unlocked"):
                continue
            patterns = _names_in(package_set)
            for name, versions in after.items():
                if not matches_any(name, patterns):
                    continue
                version = _first_matching(versions, package_set["version"])
                if version:
                    lines.add(f"{name}-{version}.*\n")
        return sorted(lines)


@contextlib.contextmanager
def package_manager(name: str) -> Iterator[Any]:
    """Give an Apt or a Dnf, whose scratch folder is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="gpupolicy-") as folder:
        os.chmod(folder, 0o755)  # apt reads as a user of its own
        yield {"apt": Apt, "dnf": Dnf}[name](folder)


def _files_of(manager: Any, requests: Dict[str, Json]) -> Dict[str, str]:
    """Return the files of all requests. A repository that two roles ask for is written once."""
    files: Dict[str, str] = {}
    seen: Set[str] = set()
    for owner, request in sorted(requests.items()):
        new = [one for one in request["repositories"] if one["url"] + one["suite"] not in seen]
        files.update(manager.files(owner, dict(request, repositories=new)))
        seen.update(one["url"] + one["suite"] for one in new)
    return files


def _names_to_look_up(sets: List[Json], installed: Versions) -> Set[str]:
    patterns = []
    for package_set in sets:
        patterns += _names_in(package_set)
    names = {name for name in patterns if not re.search(r"[*\[]", name)}
    names.update(name for name in installed if matches_any(name, patterns))
    return names


def held_packages(manager: Any, transaction: Transaction) -> List[str]:
    """Return the packages that a transaction would change although the site has put them on hold."""
    return [name for name in [*transaction.installs, *transaction.removes] if matches_any(name, manager.held)]


def _transaction(manager: Any, sets: List[Json], removable: List[str], offered: Versions) -> Transaction:
    """Return the simulated transaction. Raise StopError if it would touch a package that is not ours to touch."""
    try:
        wanted = _not_installed(choose_versions(sets, manager.installed, offered), manager.installed)
    except StopError as error:
        raise StopError(f"{error}. {manager.warnings}".rstrip(". ")) from None
    if not wanted:
        return Transaction({}, [], [])
    outdated = _left_behind(sets, manager.installed)
    dispensable = [name for name in outdated if matches_any(name, removable) and name not in wanted]
    transaction: Transaction = manager.simulate(wanted, dispensable)

    unlisted = ", ".join(name for name in transaction.removes if not matches_any(name.partition(":")[0], removable))
    if unlisted:
        raise StopError(f"the transaction would remove {unlisted}, which gpupolicy_removable does not list")
    held = ", ".join(held_packages(manager, transaction))
    if held:
        raise StopError(f"the transaction would change {held}, which somebody holds")
    return transaction


def _versions_after(transaction: Transaction, installed: Versions) -> Versions:
    after = {name: versions for name, versions in installed.items() if name not in transaction.removes}
    for name, version in transaction.installs.items():
        after[name] = [version, *after.get(name, [])]
    return after


def _moves(transaction: Transaction, installed: Versions) -> List[Json]:
    """Return the `name` and the `old` and `new` versions of each package. None means that it is not installed."""
    moves = []
    for name in sorted(transaction.installs) + transaction.removes:
        move = {"name": name, "old": None, "new": transaction.installs.get(name)}
        versions = installed.get(name.partition(":")[0])  # apt adds a foreign architecture, as in libcuda1:i386
        if versions:
            move["old"] = versions[0]
        moves.append(move)
    return moves


def _describe(move: Json) -> str:
    if not move["new"]:
        return "remove {name}".format(**move)
    return "{} {} -> {}".format(move["name"], move["old"] or "none", move["new"])


def plan(manager: Any, requests: Dict[str, Json]) -> Json:
    """Return the files to write and to delete, the command to run, and the packages that it moves."""
    sets: List[Json] = []
    removable: List[str] = []
    for request in requests.values():
        sets += request["sets"]
        removable += request["removable"]
    files = _files_of(manager, requests)
    offered = manager.load(files, _names_to_look_up(sets, manager.installed))
    transaction = _transaction(manager, sets, removable, offered)
    files.update(manager.locks(requests, _versions_after(transaction, manager.installed)))

    changed = {path: text for path, text in files.items() if _read(path) != text}
    moves = _moves(transaction, manager.installed)
    return {
        "write": {path: text for path, text in changed.items() if text},
        "delete": [path for path, text in changed.items() if not text],
        "command": transaction.command,
        "installs": sorted(transaction.installs),
        "moves": moves,
        "changes": [_describe(move) for move in moves],
    }


def main() -> None:
    """Print the plan, or in `stop` why there is none."""
    os.umask(0o022)
    try:
        with package_manager(sys.argv[1]) as manager:
            print(json.dumps(plan(manager, json.loads(sys.argv[2]))))
    except StopError as error:
        print(json.dumps({"stop": str(error)}))


if __name__ == "__main__":
    main()
