"""security.jupyter, security.services and security.mining, on made-up processes."""

from tests.support.cases.registry import case

LOOPBACK = "0100007F"
PYTHON = "/usr/bin/python3"
ID = "c0ffee" * 10 + "abcd"


def runs(title, rule, status, says, *command, policy="version: 1", **options):
    def change(node):
        (node.process if rule == "mining" else node.server)(*command, **options)

    change.__name__ = title
    case(f"security.{rule}", status, says, policy)(change)


for _name, _status, _says, _arguments, _options in [
    ("open", "fail", "beyond loopback", "/opt/bin/jupyter-lab", {}),
    ("open on loopback", "fail", "every user of the node", "-m notebook", {"address": LOOPBACK}),
    ("options before the module", "fail", "0.0.0.0:8888", "-X dev -um jupyterlab", {}),
    ("in an unnamed container", "fail", "container c0ffeec0ffee", "-m jupyter_server", {"cgroup": f"/docker/{ID}"}),
    ("protected", "pass", "demands", "-m jupyterlab", {"means": "protected"}),
    (
        "token in the arguments",
        "warn",
        "arguments",
        "-m jupyterlab --ServerApp.token=Zq81vX0pLm27Kd",
        {"means": "protected"},
    ),
    ("not asked", "unknown", "suspected", "-m jupyterlab --ServerApp.token=", {"means": None}),
    ("as code", "fail", "beyond", "-c __import__('jupyterlab.labapp')", {}),
    ("a kernel", "pass", "no Jupyter", "-m ipykernel_launcher -f /home/a/jupyter/runtime/kernel-1.json", {}),
    ("only mentioned", "pass", "no Jupyter", "-m http.server --directory /srv/jupyter-lab", {}),
]:
    runs(_name, "jupyter", _status, _says, PYTHON, *_arguments.split(), **_options)


@case("security.jupyter", "fail", "0.0.0.0:8888 in container alices-lab")
def in_docker(node):
    node.server(PYTHON, "-m", "jupyterlab", cgroup=f"/system.slice/docker-{ID}.scope")
    node.put({f"/var/lib/docker/containers/{ID}/config.v2.json": '{"Name": "/alices-lab"}'})


@case("security.jupyter", "fail", "in container brave_bell")
def in_podman(node):
    node.server(PYTHON, "-m", "jupyterlab", cgroup=f"/machine.slice/libpod-{ID}.scope/container")
    listing = f'[{{"id": "{ID}", "names": ["brave_bell"]}}]'
    node.put({"/var/lib/containers/storage/overlay-containers/volatile-containers.json": listing})


@case("security.jupyter", "fail", "of user alice in pod research/lab-0")
def in_a_pod(node):
    node.server(PYTHON, "-m", "jupyterlab", uid=1500, cgroup=f"/kubepods.slice/x.slice/cri-containerd-{ID}.scope")
    node.put(
        {
            f"/var/log/containers/lab-0_research_notebook-{ID}.log": "",
            "/etc/passwd": node.files["/etc/passwd"] + "\nalice:x:1500:1::/:",
        }
    )


ALLOW = "security: {allow_services: [%s]}"
for _name, _status, _says, _command, _options in [
    ("ollama", "fail", "Ollama is open beyond", "/bin/ollama serve", {}),
    ("ollama on loopback", "pass", "Ollama: local", "/bin/ollama serve", {"address": LOOPBACK, "means": None}),
    ("ollama's runner", "pass", "no known service", "/bin/ollama runner --port 8888", {}),
    ("allowed", "pass", "allowed", "/bin/ollama serve", {"policy": ALLOW % "Ollama"}),
    ("another is allowed", "fail", "add ollama to", "/bin/ollama serve", {"policy": ALLOW % "redis"}),
    ("a misspelt allowance", "warn", "did you mean 'dcgm-exporter'", "/bin/sshd", {"policy": ALLOW % "dcgm_exporter"}),
    ("the exporter", "warn", "exporter is open", "/bin/dcgm-exporter", {}),
    ("the host engine", "fail", "host engine", "/bin/nv-hostengine -b ALL", {"means": None}),
    ("the host engine on loopback", "pass", "local", "/bin/nv-hostengine -n", {"address": LOOPBACK}),
    ("docker on loopback", "fail", "every user", "/bin/dockerd -H tcp://127.0.0.1:8888", {"address": LOOPBACK}),
    ("docker's metrics", "pass", "no known service", "/bin/dockerd --metrics-addr 0.0.0.0:8888", {}),
    ("vllm with a key", "warn", "only some", f"{PYTHON} /bin/vllm serve m --port 8888", {"means": "partial"}),
    ("vllm on no known port", "unknown", "none of its ports", f"{PYTHON} /bin/vllm serve m", {}),
    ("triton", "fail", "Triton", "/bin/tritonserver --http-port=8888", {}),
    ("any main.py", "pass", "no known service", f"{PYTHON} main.py --listen", {}),
    ("not asked", "unknown", "requests were turned off", "/bin/ollama serve", {"means": None}),
]:
    runs(_name, "services", _status, _says, *_command.split(), **_options)

GPU = {"holds": ["/dev/nvidia0"]}
for _name, _status, _says, _command, _options in [
    ("a pool", "fail", "pool's address", "/opt/train -o stratum+tcp://pool.example:3333", {}),
    ("a pool in an option", "fail", "indicator", "/opt/train --url=stratum2+ssl://pool.example:443", {}),
    ("a name", "fail", "miner's name", "/opt/XMRig", {}),
    ("a disguise", "fail", "kernel thread", "/opt/a", {"name": "kworker/3:1", **GPU}),
    ("a miner called grep", "fail", "pool's address", "/opt/grep stratum+tcp://pool.example:3333", GPU),
    ("two lesser signs", "fail", "temporary folder", "/dev/shm/a --donate-level 1", GPU),
    ("options", "warn", "options", "/opt/a --coin x --url=h:1", {}),
    ("scratch", "warn", "temporary folder", "/tmp/venv/python", {"holds": ["/dev/kfd"]}),
    ("scratch without a device", "pass", "no process", "/tmp/installer", {}),
    ("a search", "pass", "no process", "/bin/grep -r stratum+tcp://pool /var/log", {}),
    ("near names", "pass", "no process", "/bin/tracker-miner-fs pdfminer xmrig stratum --algo a -o b", GPU),
]:
    runs(_name, "mining", _status, _says, *_command.split(), **_options)
runs("an upgrade under a job", "mining", "pass", "deleted executable", f"{PYTHON} (deleted)", **GPU)
