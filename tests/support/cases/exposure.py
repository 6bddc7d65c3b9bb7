"""Cases for security.jupyter, security.services and security.mining, on made-up processes."""

from tests.support.cases.registry import case

LOOPBACK = "0100007F"
PYTHON = "/usr/bin/python3"
ID = "c0ffee" * 10 + "abcd"


def _register(rule, title, status, says, policy, change):
    change.__name__ = title
    case(rule, status, says, policy)(change)


def notebook(title, status, says, arguments, **options):
    """Add a case in which Python listens with these arguments."""

    def change(node):
        node.server(PYTHON, *arguments.split(), **options)

    _register("security.jupyter", title, status, says, "version: 1", change)


def service(title, status, says, command, policy="version: 1", **options):
    """Add a case in which this command listens."""

    def change(node):
        node.server(*command.split(), **options)

    _register("security.services", title, status, says, policy, change)


def process(title, status, says, command, **options):
    """Add a case in which this command runs."""

    def change(node):
        node.process(*command.split(), **options)

    _register("security.mining", title, status, says, "version: 1", change)


notebook("open", "fail", "beyond loopback", "/opt/bin/jupyter-lab")
notebook("open on loopback", "fail", "every user of the node", "-m notebook", address=LOOPBACK)
notebook("options before the module", "fail", "0.0.0.0:8888", "-X dev -um jupyterlab")
notebook("in an unnamed container", "fail", "container c0ffeec0ffee", "-m jupyter_server", cgroup=f"/docker/{ID}")
notebook("protected", "pass", "demands", "-m jupyterlab", means="protected")
notebook(
    "token in the arguments", "warn", "arguments", "-m jupyterlab --ServerApp.token=Zq81vX0pLm27Kd", means="protected"
)
notebook("not asked", "unknown", "suspected", "-m jupyterlab --ServerApp.token=", means=None)
notebook("as code", "fail", "beyond", "-c __import__('jupyterlab.labapp')")
notebook("a kernel", "pass", "no Jupyter", "-m ipykernel_launcher -f /home/a/jupyter/runtime/kernel-1.json")
notebook("only mentioned", "pass", "no Jupyter", "-m http.server --directory /srv/jupyter-lab")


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
service("ollama", "fail", "Ollama is open beyond", "/bin/ollama serve")
service("ollama on loopback", "pass", "Ollama: local", "/bin/ollama serve", address=LOOPBACK, means=None)
service("ollama's runner", "pass", "no known service", "/bin/ollama runner --port 8888")
service("allowed", "pass", "allowed", "/bin/ollama serve", policy=ALLOW % "Ollama")
service("another is allowed", "fail", "add ollama to", "/bin/ollama serve", policy=ALLOW % "redis")
service("a misspelt allowance", "warn", "did you mean 'dcgm-exporter'", "/bin/sshd", policy=ALLOW % "dcgm_exporter")
service("the exporter", "warn", "exporter is open", "/bin/dcgm-exporter")
service("the host engine", "fail", "host engine", "/bin/nv-hostengine -b ALL", means=None)
service("the host engine on loopback", "pass", "local", "/bin/nv-hostengine -n", address=LOOPBACK)
service("docker on loopback", "fail", "every user", "/bin/dockerd -H tcp://127.0.0.1:8888", address=LOOPBACK)
service("docker's metrics", "pass", "no known service", "/bin/dockerd --metrics-addr 0.0.0.0:8888")
service("vllm with a key", "warn", "only some", f"{PYTHON} /bin/vllm serve m --port 8888", means="partial")
service("vllm on no known port", "unknown", "none of its ports", f"{PYTHON} /bin/vllm serve m")
service("triton", "fail", "Triton", "/bin/tritonserver --http-port=8888")
service("any main.py", "pass", "no known service", f"{PYTHON} main.py --listen")
service("not asked", "unknown", "requests were turned off", "/bin/ollama serve", means=None)

A_GPU = ["/dev/nvidia0"]
process("a pool", "fail", "pool's address", "/opt/train -o stratum+tcp://pool.example:3333")
process("a pool in an option", "fail", "indicator", "/opt/train --url=stratum2+ssl://pool.example:443")
process("a name", "fail", "miner's name", "/opt/XMRig")
process("a disguise", "fail", "kernel thread", "/opt/a", name="kworker/3:1", holds=A_GPU)
process("a miner called grep", "fail", "pool's address", "/opt/grep stratum+tcp://pool.example:3333", holds=A_GPU)
process("two lesser signs", "fail", "temporary folder", "/dev/shm/a --donate-level 1", holds=A_GPU)
process("options", "warn", "options", "/opt/a --coin x --url=h:1")
process("scratch", "warn", "temporary folder", "/tmp/venv/python", holds=["/dev/kfd"])
process("scratch without a device", "pass", "no process", "/tmp/installer")
process("a search", "pass", "no process", "/bin/grep -r stratum+tcp://pool /var/log")
process("near names", "pass", "no process", "/bin/tracker-miner-fs pdfminer xmrig stratum --algo a -o b", holds=A_GPU)


@case("security.mining", "pass", "deleted executable")
def an_upgrade_under_a_job(node):
    node.process(f"{PYTHON} (deleted)", holds=A_GPU)
