# The changes of a document that are sound, and which of them each one has seen.
#
# A change is judged by itself and its ancestors alone, so every peer judges it alike (rule 15). Each
# op must name only ops that the change has seen, and in a way that fits them. What passes cannot make
# Automerge fail.
#
# A version is a set of changes with all their ancestors. Changes are strung into chains, each an
# ancestor of the next, so a version is a count per chain. There are about as many chains as there
# were writers at once, however many actors have come and gone. Containers would each need their own,
# and so ride with the changes that first depend on them.

cdef enum:
    MAKE_MAP = 0
    DELETE = 3
    MAKE_TEXT = 4


@cython.final
cdef class Node:
    cdef readonly bytes raw, hash
    cdef readonly uint64_t end, length  # `end` is the counter after its last op
    cdef readonly size_t height  # one more than its highest dependency's
    cdef readonly Py_ssize_t chain  # -1 for a container
    cdef Py_ssize_t count  # of its chain, up to itself
    cdef dict seen  # its version, but the count of its own chain may be too low; shared along a chain
    cdef tuple riders  # the containers among its ancestors that `seen` does not hold
    cdef list carriers  # of a container: the changes that it rides with

    @property
    def version(self):
        cdef dict version = {}
        self.join_into(version)
        return version

    cpdef int join_into(self, dict version) except -1:
        if self.chain >= 0 and version.get(self.chain, 0) >= self.count:
            return 0
        for chain, count in self.seen.items():
            if count > version.get(chain, 0):
                version[chain] = count
        if self.chain >= 0:
            version[self.chain] = self.count
        return 0

    cpdef bint is_in(self, dict version) except -1:
        if self.chain >= 0:
            return self.count <= <Py_ssize_t>version.get(self.chain, 0)
        for carrier in self.carriers:
            if (<Node>carrier).is_in(version):
                return True
        return False


def count_of(Node node not None):
    return node.count


@cython.final
@cython.no_gc
cdef class Made:
    """An op other than a deletion."""

    cdef readonly Node node
    cdef readonly Made parent  # None for the root
    cdef readonly tuple id
    cdef object key  # text in a map; in a list, the insertion that it overwrites, or None if it is one
    cdef readonly int action
    cdef int depth

    @property
    def place(self):
        """A key, or the id of the insertion that made this place in a list."""
        return self.id if self.key is None else (<Made>self.key).id if isinstance(self.key, Made) else self.key


@cython.final
cdef class Graph:
    cdef readonly dict nodes
    cdef readonly dict made  # by id
    cdef list chains
    cdef dict last  # by actor: its seq and its node
    cdef dict edits  # by a text's id and then by chain: the changes to it, but for the one that made it

    def __cinit__(self):
        cdef Made root = Made.__new__(Made)
        root.id, root.action = START, MAKE_MAP
        self.nodes, self.made, self.chains, self.last, self.edits = {}, {START: root}, [], {}, {}

    def latest(self, bytes actor):
        return self.last.get(actor, (0, None))

    def heads(self, dict version):
        """Their hashes, sorted."""
        cdef dict below = {}
        cdef Node tip
        cdef list tips = [self.chains[chain][count - 1] for chain, count in version.items()]
        for tip in tips:
            for chain, count in tip.seen.items():
                if chain != tip.chain and count > below.get(chain, 0):
                    below[chain] = count
        return sorted([tip.hash for tip in tips if not tip.is_in(below)])

    def texts_edited_apart(self):
        """All that may have had concurrent edits, in any version."""
        return [text for text, by_chain in self.edits.items() if len(by_chain) > 1]

    def last_edits(self, tuple text, dict version):
        """The hashes of the changes to a text that no other change to it in the version has seen."""
        cdef dict counts = {}
        cdef list nodes
        for chain, nodes in self.edits.get(text, {}).items():
            held = bisect_right(nodes, version.get(chain, 0), key=count_of)
            if held:
                counts[chain] = count_of(nodes[held - 1])
        return self.heads(counts)

    def between(self, dict old, dict new):
        """What the newer version adds, ancestors first."""
        cdef Node node
        cdef list added = []
        cdef dict riders = {}
        for chain, count in new.items():
            for node in self.chains[chain][old.get(chain, 0) : count]:
                added.append(node)
                if node.riders:
                    riders.update(dict.fromkeys(node.riders))
        return sorted([*riders, *added], key=attrgetter("height"))

    def add(self, Change change not None, bint is_container):
        """Its dependencies are here, and no other has its actor and seq. Raises ValueError."""
        cdef Node dep = None, node = Node.__new__(Node)
        cdef dict version = {}, riders = {}
        cdef uint64_t start = 1
        for hash in change.deps:
            dep = self.nodes[hash]
            dep.join_into(version)
            start, node.height = max(start, dep.end), max(node.height, dep.height + 1)
            if dep.chain < 0:
                riders.update(dict.fromkeys((dep, *dep.riders)))
        if change.start != start:
            raise ValueError("a change's ops are not numbered on from its dependencies'")
        seq, before = self.last.get(change.actor, (0, None))
        if change.seq != seq + 1 or before is not None and not (<Node>before).is_in(version):
            raise ValueError("a change does not follow its actor's last")
        node.raw, node.hash, node.seen, node.chain = change.raw, change.hash, version, -1
        node.end, node.length = start + change.length, change.length
        node.riders = tuple([rider for rider in riders if not (<Node>rider).is_in(version)]) if riders else ()
        cdef list added = []
        cdef set texts = set()
        try:
            for operation in change.operations():
                self.check((start, change.actor), operation, node, riders, added, texts)
                start += 1
        except BaseException:
            for id in added:
                del self.made[id]
            raise
        self.nodes[node.hash], self.last[change.actor] = node, (change.seq, node)
        if is_container:
            node.carriers = []
        else:
            self.string(node, dep if len(change.deps) == 1 else None)
            for text in texts:
                self.edits.setdefault(text, {}).setdefault(node.chain, []).append(node)
        return node

    cdef int string(self, Node node, Node only_dep) except -1:
        node.chain = len(self.chains)
        for chain, count in node.seen.items():
            if count == len(self.chains[chain]):
                node.chain = chain
                break
        else:
            self.chains.append([])
        if only_dep is not None and only_dep.chain == node.chain:
            node.seen = only_dep.seen
        self.chains[node.chain].append(node)
        node.count = len(self.chains[node.chain])
        for rider in node.riders:
            (<Node>rider).carriers.append(node)
        if not node.riders:
            PyObject_GC_UnTrack(<void *>node)  # it is then in no cycle
        return 0

    cdef Made seen_by(self, Node node, dict riders, id):
        cdef Made made = self.made.get(id)
        if made is not None and (made.node is None or made.node is node or made.node.is_in(node.seen) or made.node in riders):
            return made
        raise ValueError("an op names one that its change has not seen")

    cdef int check(self, tuple id, tuple operation, Node node, dict riders, list added, set texts) except -1:
        cdef bint insert, fits
        cdef int action
        cdef tuple earlier
        cdef Made item = None, before, made
        where, key, insert, action, value, earlier = operation
        cdef Made parent = self.seen_by(node, riders, where)
        if parent.action == SET or (parent.action == MAKE_MAP) != isinstance(key, str):
            raise ValueError("an op's key does not fit its object")
        if parent.action == MAKE_MAP:
            fits = not insert and (len(earlier) > 0 or action != DELETE)
        else:
            key = item = self.seen_by(node, riders, key)
            fits = (insert and item.parent is None or item.parent is parent and item.key is None) and (
                not earlier and action != DELETE if insert else len(earlier) > 0
            )
        if parent.action == MAKE_TEXT and action != DELETE:
            fits = fits and insert and isinstance(value, str) and len(<str>value) == 1
        for each in earlier:
            before = self.seen_by(node, riders, each)
            fits = fits and (before is item or before.parent is parent and before.key == key)
        if not fits:
            raise ValueError("an op does not fit the ops that it names")
        if action != SET and action != DELETE and parent.depth == NESTING:
            raise ValueError(f"a document is nested at most {NESTING} deep")
        if parent.action == MAKE_TEXT and parent.node is not node:
            texts.add(parent.id)
        if action != DELETE:
            made = self.made[id] = Made.__new__(Made)
            made.node, made.parent, made.id, made.action = node, parent, id, action
            made.key, made.depth = None if insert else key, parent.depth + 1
            added.append(id)
        return 0
