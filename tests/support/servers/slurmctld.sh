# Slurm's controller, with the nodes n1 to n3. None of them runs.
hostname n1
# Slurm resolves no address on a machine that has only 127.0.0.1.
ip address add 192.0.2.1/32 dev lo
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/munge /run/slurm
head -c 128 /dev/urandom >/run/munge/key && chmod 400 /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
touch /run/slurm/gpu{0,1}
export SLURM_CONF=/run/slurm/slurm.conf
echo 'Name=gpu Type=h100 File=/run/slurm/gpu[0-1]' >/run/slurm/gres.conf
cat >$SLURM_CONF <<CONF
ClusterName=test
SlurmctldHost=n1(127.0.0.1)
SlurmUser=root
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
ReturnToService=2
MessageTimeout=3
GresTypes=gpu
SlurmdParameters=config_overrides
NodeName=n1 NodeAddr=127.0.0.1 CPUs=1 Gres=gpu:h100:2
NodeName=n2 NodeAddr=127.0.0.2 Port=1 CPUs=1 Gres=gpu:8 State=DOWN
NodeName=n3 NodeAddr=127.0.0.3 Port=1 CPUs=1
${MORE_SLURM_CONF:-}
PartitionName=gpu Nodes=ALL Default=YES State=UP
CONF
slurmctld -D >slurmctld.log 2>&1 &
