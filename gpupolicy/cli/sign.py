"""`gpupolicy sign`: sign a report, and name what it rests on."""

from __future__ import annotations

import os
import sys
from functools import partial

import click

from gpupolicy.cli import options
from gpupolicy.model.errors import InputError

PASSPHRASE_VARIABLE = "GPUPOLICY_KEY_PASSPHRASE"


@click.command("sign", short_help="Sign a report, and name the inputs that it rests on.")
@click.argument("path", metavar="REPORT", type=options.PATH)
@click.option(
    "--key",
    "key_path",
    required=True,
    type=options.PATH,
    metavar="KEY.pem",
    help=f"A private key in PEM: Ed25519, ECDSA or RSA. A passphrase is asked for, or read from {PASSPHRASE_VARIABLE}.",
)
@click.option(
    "--also",
    multiple=True,
    type=options.PATH,
    metavar="PATH",
    help="A further file that the signature covers, or a folder of them. May be repeated.",
)
@click.option("-o", "--output", required=True, type=options.PATH, metavar="FILE", help="The signature's file.")
def command(path: str, key_path: str, also: tuple[str, ...], output: str) -> None:
    """Sign a report, as an in-toto statement in a DSSE envelope.

    For a JSON report, the statement names the policies, waivers, tables and snapshots of the audit,
    each with its digest. For any other format, it names only the file. The exit code is 0 whatever
    the report's verdict.

    \b
    Examples:
      gpupolicy sign q4.json --key key.pem -o q4.dsse.json
      gpupolicy sign reports/audit.json --also reports/ --key key.pem -o reports/audit.dsse.json
    """
    from gpupolicy.cli.output import check_writable, note, refuse_overwrite, screen, write
    from gpupolicy.signing import envelope, keys, sign, view
    from gpupolicy.signing.statement import to_payload

    check_writable(output)
    further = sign.further_files(also, key_path, output)
    refuse_overwrite(output, path, key_path, *further)
    if keys.is_pem(output):
        raise InputError(f"{output}: is a key, and would be overwritten")
    statement = sign.statement_for(path, further)
    if os.path.realpath(path) == os.path.realpath(key_path):
        raise InputError(f"{path}: is given both as the report and as the key")
    sign.refuse_private_keys([path, *further])
    if statement.predicate.audit:
        refuse_overwrite(output, *[file.path for file in statement.predicate.audit.site_files()])
    key = keys.load_private(key_path, partial(_passphrase, key_path))
    write(envelope.seal(to_payload(statement), key), output)
    for line in view.of_signing(statement, keys.describe(key.public_key()), output, screen(output)):
        note(line)


def _passphrase(key_path: str) -> bytes:
    """Return the key's passphrase, from the environment or else from the user."""
    from gpupolicy.report.screen import escape_controls

    passphrase = os.environ.get(PASSPHRASE_VARIABLE)
    if not passphrase:
        if not (sys.stdin and sys.stdin.isatty()):
            raise InputError(f"{key_path}: is encrypted; set {PASSPHRASE_VARIABLE}, or run this on a terminal")
        passphrase = click.prompt(escape_controls(f"Passphrase for {key_path}"), hide_input=True, err=True)
    return os.fsencode(passphrase)
