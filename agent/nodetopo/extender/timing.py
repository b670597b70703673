"""Every duration and rate of the extender. Durations are in seconds."""

# Filter and bind
LAST_CHOICE = 0.01  # a filter waits for the previous pod's bind call, which says which node has less room now
TURN = 20  # a bind waits for its turn on the node. A scheduler that gives up sooner ends the wait too
DOUBT = 2  # a bind or a preemption waits for pods that are starting or ending to settle its verdict
RECHECK = 0.5  # a bind that waits looks again, even if nothing has changed
RECHECK_UNSEEN = 0.05  # the same while the watch has not shown the pod
LEADER_PAUSE = 1  # without a binding, after which another replica may have led meanwhile
FIRST_BINDING_CHECK = 0.02  # after a binding without an answer. The interval then doubles
PICK_UNSEEN = 0.2  # for a pod that has passed the filter to reach bind, which shows the devices that it was given
PICK_OUTDATED = 0.02  # after a claim has changed, until the scheduler has seen that

# Room that is held before bind
PRE_BIND = 600  # for a pod whose volumes are being bound. It is the scheduler's default bindTimeoutSeconds
NEXT_ATTEMPT = 15  # for such a pod after a failed attempt. The scheduler's default backoff is at most 10
WOKEN = 1  # for a woken pod, before the next is woken for the same room

# Nodes that are closed
STALL = 3  # a kubelet has not admitted a pod that was bound to it
FIRST_PAUSE, LONGEST_PAUSE = 5, 600  # after a rejection, even if the node's pods change. It doubles with each
REJECTION_MEMORY = 3600  # then a rejection is forgotten, even if nothing has changed

# Waking
WAKER_ROUND = 0.05  # changes gather between two rounds
WAKER_SLICE = 0.005  # of work, before the scheduler's calls have their turn
WAKE_RETRY = 1

# Preemption
FIRST_READS = 30  # after the first sync, by which each agent that answers has been read
PREEMPTION_POLL = 0.1
DEFERRED_PREEMPTION = 300  # then the scheduler tries the pod again by itself

# Strategies
ROUND = 0.1  # between two looks at the waiting pods
LONGEST_ROUND = 1  # then the most important pod has its turn again
SEARCH = 0.7  # of CPU time, for one pod or group
LONGEST_SEARCH = 6  # the same for one that keeps running out of time
LONGER_SEARCH_MEMORY = 30  # for which a search that ran out of time is remembered
SEARCH_AGAIN = 0.25  # after a search without result, if the cluster has changed. A long search waits four times as long
SEARCH_ANYWAY = 3  # the same if nothing has changed, for the sake of budgets and caps
SCHEDULER_FIRST = 0.15  # after a refusal, in which the scheduler may call preempt for other nodes
LEFT_TO_SCHEDULER = 5  # for the watch to show the preemption that the scheduler carries out
STUCK = 60  # past its grace period, a terminating pod is no longer expected to end
GROUP_GATHERING = 10  # for a group's members to pass the filter, with a second more for each 20 of them
GROUP_BINDING = 30  # and then to be bound, unless they wait for volumes
GROUP_REWAKE = 1
AVOID_NODE = 30  # a group avoids a node that the scheduler did not offer to its member
REPLACEMENT = 30  # once a moved pod has ended, for its replacement to start on the destination
MOVE_MEMORY = 3600  # a pod that came of a move stays, and a pod whose plan was stopped gets no other
BEFORE_SCALE_UP = 5  # a pod waits, so that a rolling update buys no node
NODE_STARTING = 600  # a node without a report is taken to be starting
SCALE_DOWN_REVIEW = 2

# Evictions and conditions
CAP_WINDOW = 60
EVICTION_UNSEEN = 30  # an evicted pod counts as terminating, although the watch does not show that yet
EVICTION_REFUSED = 30  # a pod whose eviction was refused is not chosen again
CONDITION_DELAY = 1  # before a waiting pod is told why the extender can do nothing. Many pods wait less
CONDITIONS_PER_SECOND = 10

# Leadership
LEASE_CHECK = 1  # a call of the scheduler, or a read of its lease, is believed for this long
STANDBY = 3  # without a lease or any call, room is left to another replica's extender for this long

# The API server and the agents
API_REQUEST = 10
SYNC_POLL = 0.02
GATHER = 5  # in a large cluster, before a changed node is read. Replaying a few pods costs less than reading each time
EVENT_REPEAT = 60  # before an object gets another Event with the same reason
EVENTS_PER_SECOND = 10
