"""Every duration and rate of the extender. Durations are in seconds. docs/extender.md lists those that users notice."""

# Filter and bind
LAST_CHOICE = 0.01  # a filter waits for the previous pod's bind call, which says which node has less room now
TURN = 20  # a bind waits for its turn on the node. A scheduler that gives up sooner ends the wait too
DOUBT = 2  # a bind or a preemption waits for pods that are starting or ending to settle its verdict
RECHECK = 0.5  # a bind that waits looks again, even if nothing has changed
RECHECK_UNSEEN = 0.05  # the same while the watch has not shown the pod
LEADER_PAUSE = 1  # without a binding, after which another replica may have led meanwhile
FIRST_BINDING_CHECK = 0.02  # after a binding without an answer. The interval then doubles

# Room that is held before bind
PRE_BIND = 600  # for a pod whose volumes are being bound. It is the scheduler's default bindTimeoutSeconds
NEXT_ATTEMPT = 15  # for such a pod after a failed attempt. The scheduler's default backoff is at most 10
WOKEN = 1  # for a woken pod, before the next is woken for the same room

# Nodes that are closed
STALL = 3  # a kubelet has not admitted a pod that was bound to it
FIRST_PAUSE, LONGEST_PAUSE = 5, 600  # after a rejection, even if the node's pods change. It doubles with each
REJECTION_MEMORY = 3600  # then a rejection is forgotten, even if nothing has changed

# Waking
WAKES_PER_SECOND = 25
WAKER_ROUND = 0.05  # changes gather between two rounds
WAKER_SLICE = 0.005  # of work, before the scheduler's calls have their turn
WAKE_RETRY = 1

# Preemption
FIRST_READS = 30  # after the first sync, by which each agent that answers has been read
PREEMPTION_POLL = 0.1
DEFERRED_PREEMPTION = 300  # then the scheduler tries the pod again by itself

# Leadership
LEASE_CHECK = 1  # a call of the scheduler, or a read of its lease, is believed for this long
STANDBY = 3  # without a lease or any call, room is left to another replica's extender for this long

# The API server and the agents
API_REQUEST = 10
SYNC_POLL = 0.02
GATHER = 1  # in a large cluster, before a changed node is read. Replaying a few pods costs less than reading each time
EVENT_REPEAT = 60  # before an object gets another Event with the same reason
EVENTS_PER_SECOND = 10
