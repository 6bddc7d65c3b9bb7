"""Answers scontrol's commands from memory, so that many cases and orders of events can be tried quickly."""

from gpupolicy.rollout.ports import SchedulerError


class Cluster:
    """Nodes that keep a state and a reason as slurmctld does, with a clock that the test moves."""

    def __init__(self, *names, gres="gpu:h100:8(S:0,1)"):
        self.now = 1000.0
        self.nodes = {name: {"State": "IDLE", "Gres": gres, "Reason": "", "Time": 0} for name in names}
        self.commands = []
        self.aliases = ""
        self.is_up = True

    def set(self, name, state, reason=""):
        self.nodes[name].update(State=state, Reason=reason, Time=int(self.now))

    def shown(self, name):
        """Return a node's state and reason."""
        return self.nodes[name]["State"], self.nodes[name]["Reason"]

    def drained(self):
        return [name for name, node in self.nodes.items() if "DRAIN" in node["State"]]

    def scontrol(self, *arguments):
        """Return what scontrol prints."""
        self.commands.append(" ".join(arguments))
        if arguments == ("show", "aliases"):
            return self.aliases
        if not self.is_up:
            raise SchedulerError("scontrol: Unable to contact slurm controller")
        if arguments[0] == "update":
            return self._update(dict(argument.split("=", 1) for argument in arguments[1:]))
        return "".join(self._show(name) for name in arguments[3:] or self.nodes if name in self.nodes)

    def _show(self, name):
        node = self.nodes[name]
        text = f"NodeName={name}\n   Gres={node['Gres']}\n   NodeHostName={name}-host\n   State={node['State']}\n"
        if node["Reason"]:
            text += f"   Reason={node['Reason']} [root@{node['Time']}]\n"
        return text

    def _update(self, settings):
        name = settings["NodeName"]
        flags = [flag for flag in self.nodes[name]["State"].split("+") if flag != "DRAIN"]
        reason = settings.get("Reason", self.nodes[name]["Reason"])
        if settings["State"] == "DRAIN":
            flags.append("DRAIN")
        else:
            assert settings["State"] == "UNDRAIN"
            if "DOWN" not in flags:
                reason = ""
        self.set(name, "+".join(flags), reason)
        return ""
