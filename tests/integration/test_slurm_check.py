"""The node check with a real slurmctld and slurmd, and the real probe. tests/unit/test_slurm_check.py has the cases."""

import re

from tests.support.servers import SLURM, inside

SETUP = "gpupolicy slurm setup -p policy.yaml --only kernel.sysctl"
PROGRAM = "env -i /usr/local/sbin/gpupolicy-health"
FAILURE = r"gpupolicy: FAIL kernel\.sysctl kernel\.ostype: .*"


def run(script, folder, *tools):
    """Run a script beside Slurm, and return the state and the reason of each `note`, by its label."""
    inside("slurm_check.sh", script, folder, (*SLURM, *tools))
    notes = {}
    for line in (folder / "notes").read_text().splitlines():
        label, state, reason = line.split("|")
        notes[label] = (state, reason)
    return notes


def test_slurmd_drains_and_resumes_its_node_and_a_job_survives(tmp_path, monkeypatch):
    monkeypatch.setenv("MORE_SLURM_CONF", "HealthCheckProgram=/usr/local/sbin/gpupolicy-health\nHealthCheckInterval=2")
    script = f"""
        policy pass; {SETUP} --metrics node.prom >setup
        srun -w n1 sh -c 'until [ -e end ]; do sleep 0.2; done; echo survived' >job &
        job=$!
        await allocated
        policy fail
        await draining
        for _ in $(seq 600); do grep -qs 'why="failed"}} 1' node.prom && break; sleep 0.1; done
        note failing; cp node.prom failing.prom
        policy pass
        await allocated; note passing
        touch end; wait $job
    """
    notes = run(script, tmp_path)

    assert "HealthCheckProgram=/usr/local/sbin/gpupolicy-health" in (tmp_path / "setup").read_text()
    assert notes["failing"][0] == "draining"
    assert re.fullmatch(rf"{FAILURE} \(held \w+\)", notes["failing"][1])
    assert notes["passing"] == ("allocated", "none")
    assert (tmp_path / "job").read_text() == "survived\n"
    assert 'gpupolicy_node_held_back{host="n1",why="failed"} 1' in (tmp_path / "failing.prom").read_text()
    assert re.search(r"gpupolicy\[\d+\]: n1: drained", (tmp_path / "syslog").read_text())
    assert "health_check failed: rc:1 " not in (tmp_path / "slurmd.log").read_text()


def test_a_node_from_its_first_boot_to_an_administrators_drain(tmp_path):
    script = f"""
        policy pass; {SETUP} --max-held 1 >setup
        systemd-analyze verify gpupolicy-slurm-boot.service 2>&1 | {{ grep gpupolicy || true; }} >complaints

        scontrol update NodeName=n1 State=DOWN Reason="Not responding"
        policy broken; {PROGRAM} --boot || echo $? >status; note new
        policy pass; {PROGRAM}; await idle; note admitted
        policy incomplete; {PROGRAM} --boot; note known

        policy fail; {PROGRAM}; note held
        policy incomplete; {PROGRAM}; note still_held
        scontrol update NodeName=n1 State=DRAIN Reason="$(sinfo -h -N -n n1 -o %E), ask Kim"
        policy pass; {PROGRAM}; note theirs_passing
        scontrol update NodeName=n1 State=DRAIN Reason=repairs
        policy fail; {PROGRAM}; note theirs_failing
        {PROGRAM} --take-over; note handed_over
        policy pass; {PROGRAM}; await idle
    """
    notes = run(script, tmp_path, "systemd-analyze")

    assert (tmp_path / "complaints").read_text() == ""
    assert (tmp_path / "status").read_text() == "2\n"
    assert notes["new"][0] == "drained"
    assert re.fullmatch(r"gpupolicy: UNKNOWN not assessed: .*kernl.* \(new \w+\)", notes["new"][1])
    assert notes["admitted"] == notes["known"] == ("idle", "none")
    assert re.fullmatch(rf"{FAILURE} \(held \w+\)", notes["held"][1])
    assert notes["still_held"] == notes["held"]
    assert notes["theirs_passing"] == ("drained", f"{notes['held'][1]}, ask Kim")
    assert notes["theirs_failing"] == ("drained", "repairs")
    assert re.fullmatch(rf"{FAILURE} \(new \w+\)", notes["handed_over"][1])
    assert re.search(r"gpupolicy\[\d+\]: \S*policy.yaml:1: .*kernl", (tmp_path / "syslog").read_text())


def test_nodes_that_all_fail_at_once_fill_the_limit_and_no_more(tmp_path):
    script = f"""
        policy fail; {SETUP} --max-held 25% >setup
        checks=
        for node in g1 g1 g2 g3 g4 g5 g6; do
            {PROGRAM} --node $node >>$node.out &
            checks+=" $!"
        done
        wait $checks
        for node in g{{1..6}}; do note $node $node; done

        # Slurm answers this undrain with an error, because the node has never registered.
        node=$(grep -m 1 drained notes | cut -d '|' -f 1)
        policy pass; {PROGRAM} --node $node >resumed
    """
    notes = run(script, tmp_path)

    held = [name for name, (state, _) in notes.items() if state == "drained"]
    assert len(held) == 2  # of the 8 nodes that have GPUs
    assert f"{held[0]}: resumed" in (tmp_path / "resumed").read_text()
    for name, (_, reason) in notes.items():
        if name in held:
            assert re.fullmatch(rf"{FAILURE} \(held \w+\)", reason)
        else:
            assert reason == "none"
            assert f"{name}: not held back: the limit is reached" in (tmp_path / f"{name}.out").read_text()
            assert f"{name}: not held back: the limit is reached" in (tmp_path / "syslog").read_text()
