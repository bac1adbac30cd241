// Package ledger stops a restored or forked guest from repeating a write.
//
// An action is one write. It belongs to a family: a session with its rollbacks
// and shared forks. Each session has marks that say which of the family's
// actions it has seen, been told are in doubt, or had waived. Marks rewind with
// the guest's memory; actions never do. An action that is not void, not seen
// and not being answered is missed: it answers a request identical to it, and
// holds back any other on its lane.
//
// An [Opaque] action stands for traffic that cannot be read. It is done when
// claimed, answers nothing, and only holds.
//
// The rules are in decide, a pure function. Execution.Do is the send path
// around it, with a failpoint after each step:
//
//	decide, connect, claim, send, record
//
// Safety rests on compare-and-swap alone. A claim compares the session's record
// (and so its epoch), the policy, the family's head, the declared key, the alias
// and the quarantine. Recording a result checks only that the action is the one
// claimed, so a sender that has been replaced still keeps what it learned.
//
// The decision starts with a read, unless the view says to send and the request needs
// no new connection or token. Its claim then compares the marks too, and that its key and
// alias name nothing. Any other verdict, and any failed claim, is decided again after a read.
//
// Transactions that wait for etcd at the same time share a commit, and so a revision.
// Revisions order the versions of one key, and do not tell actions apart. See package together.
//
// # What an action said
//
// A request may come with its [Content], which the claim stores. It is always in
// etcd at first, since a body in the store needs a pin, and so two more commits. To
// keep that from filling etcd, a session keeps less of each as it uses its quota.
// A hold compares the fields in it, to say how the held write differs.
//
// # Reconciling
//
// A request may also come with a Lookup, which says how to ask upstream about it.
// Whatever commits such an action in doubt rewrites one key, so a reconciler watches
// that, and hears nothing of ordinary writes. See [Ledger.WatchDoubts].
//
// # Proposals
//
// A write that needs approval, or whose session is staged, is stored where it would have been
// claimed. Each session has its own copies, which Begin makes from those that a checkpoint
// carries. Copies share the write and one key that names its action, so only one is sent.
// A provisional answer is seen or lost like any other, and until it is seen a retry joins it.
//
// A courier is an Execution with no guest, which puts a proposal through Do. Its claim also
// compares the proposal, that shared key and the promotion. A proposal's state follows from
// its action, so a crash after the claim leaves nothing to repair.
//
// # The archive
//
// An [Archiver] copies each run of a family's actions, with their answers and contents,
// into a segment in the store; package segment has the format. One commit then records
// the segment and deletes the originals, if none has changed and the pin is held.
//
// A reader looks in etcd first, and then in the segment. So an action that was
// unsettled simply stays in etcd, and an archived one is changed by saving it there
// again. No number is archived twice, so neither is ever deleted but by a purge.
// An action up to the frontier that cannot be read is an error, and never absent.
//
// Declared keys and aliases stay in etcd, packed into buckets, so that a guest that
// has missed nothing is decided for without reading the store.
//
// Nor does a guest that has missed archived actions read them all. Before it commits a
// segment, the archiver files postings on shelves in etcd: for each fingerprint, gist,
// target, key, lane and origin, a run of actions that covers all that have it. A view
// skips the archive, and a search reads the postings of one request. It takes in their
// actions, in the order that decide prefers them, until no other could change the
// decision. A posting may cover too much, which costs only time. A shelf is trusted as
// a declared key is: if one is deleted from etcd by hand, nothing notices.
//
// # Keys
//
// Values have the catalog's envelope. Its format is 2 for a family that has an
// archive, and for the quarantine once any has. All keys are under /cairn/ledger/:
//
//	quarantine               whether claims are refused; never deleted
//	families/FAMILY          its ledger and its ancestors
//	heads/FAMILY             the sequence number of its last action
//	actions/FAMILY/SEQ       an action, numbered from 1 with no gaps
//	bodies/FAMILY/SEQ/NAME   its sealed "answer", "content" and "lookup", and "request" if it can be resent
//	aliases/FAMILY/SUM       the action that a guest's Idempotency-Key names
//	waivers/FAMILY/ID        who waived which of its actions
//	keys/LEDGER/SUM          the action that a declared key names
//	ids/PROJECT/ID           where an action is; IDs sort by time
//	unsettled/PROJECT/ID     the same, while it has a sender or is in doubt
//	doubted                  rewritten with each action in doubt that has a lookup
//	marks/SESSION            a session's marks, and its usage
//	holds/PROJECT/SESSION    a write that was held on each lane, for operators to see
//	frontiers/FAMILY         the sequence number of its last archived action
//	segments/FAMILY/SEQ      the segment that ends with that action
//	shelves/FAMILY/DIGITS    the postings whose terms begin so; later actions use more digits
//	id-ranges/PROJECT/ID     the segment whose greatest ID that is, and its least
//	packed/KEY               the keys/ or aliases/ that begin with KEY, to four digits of SUM
//	credits/FAMILY/SESSION   how much of a session's usage has been archived
//	outboxes/FAMILY/SESSION  which proposals a session has
//	rulings/FAMILY/SESSION   how many have been decided, and what came of that
//	proposals/FAMILY/SESSION/SEQ  a session's copy of a proposal
//	awaited/PROJECT/SESSION  from where a session may have proposals pending, for the inbox
//	proposal-ids/PROJECT/ID  where a copy is
//	bodies/FAMILY/proposals/ID    the sealed write, under the ID of its first copy
//	sent/FAMILY/ID           the latest action for any of its copies
//	promotions/PROJECT/ID    which fork of that checkpoint is being promoted
//
// Fingerprints, keys and aliases are stored as sums under the cluster key.
package ledger
