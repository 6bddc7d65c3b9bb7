"""Which CVEs a host has. `security.advisories` and `gpupolicy advisories affected` both ask here."""
