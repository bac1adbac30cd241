package catalog

import (
	"crypto/sha256"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"
)

// An index is a set of lists, and a record has an entry in each that it belongs to:
//
//	/cairn/index/1/KIND/PROJECT/new/TERM/STAMP/PROJECT/ID   newest first
//	/cairn/index/1/KIND/PROJECT/id/TERM/PROJECT/ID          in the order of IDs
//	/cairn/index/1/KIND/*/id/TERM/PROJECT/ID                the same, across projects
//
// TERM is such as "all", "trash" or "state=running". An entry only says where to
// look: the record decides whether it is in a result. A release that changes
// these keys must change the 1, so that hosts of both can keep their own.
const (
	indexPrefix = "/cairn/index/1/"
	// entryValue says nothing, in JSON because a backup takes nothing else.
	entryValue = "{}"

	termAll   = "all"
	termTrash = "trash"
	// termShared has the templates that every project may use.
	termShared = "shared"
	// termStoring has the checkpoints whose Storing is set.
	termStoring = "storing"
	// termUnreadable has the records whose other terms cannot be known.
	termUnreadable = "unreadable"
)

// IsIndexKey reports whether BuildIndex can make key again from the records.
func IsIndexKey(key string) bool { return strings.HasPrefix(key, indexPrefix) || key == markKey }

func (k kind) indexPrefix() string { return indexPrefix + k.name + "/" }

func (k kind) newestList(project, term string) string {
	return k.indexPrefix() + project + "/new/" + term + "/"
}

func (k kind) idList(project, term string) string {
	return k.indexPrefix() + project + "/id/" + term + "/"
}

func (k kind) clusterList(term string) string { return k.idList("*", term) }

func (k kind) hostList(hostID string) string { return k.clusterList(term("host", hostID)) }

// watched reports whether an entry is written again with every write of its
// record, so that WatchHost hears of that.
func watched(entry string) bool {
	return strings.HasPrefix(entry, strings.TrimSuffix(kindSession.clusterList("host="), "/"))
}

// term is empty if value is.
func term(name, value string) string {
	if value == "" {
		return ""
	}
	return name + "=" + url.PathEscape(value)
}

// labelTerm is a hash, since a label is any text, and up to a kilobyte of it.
func labelTerm(key, value string) string {
	sum := sha256.Sum256([]byte(key + "\x00" + value))
	return fmt.Sprintf("label=%x", sum[:16])
}

// stamp sorts later times first. Times that nanoseconds cannot hold are taken as the nearest.
func stamp(t time.Time) string {
	return fmt.Sprintf("%016x", math.MaxInt64-max(0, int64(t.Sub(time.Unix(0, 0)))))
}

// address returns the PROJECT/ID that ends the key of a record or of an entry.
func address(key string) string {
	last := strings.LastIndexByte(key, '/')
	return key[strings.LastIndexByte(key[:max(last, 0)], '/')+1:]
}

// position is the part of a record's entry that follows the list's prefix.
func (t *Table[T, P]) position(record P, newestFirst bool) string {
	meta := record.Metadata()
	if newestFirst {
		return stamp(meta.CreatedAt) + "/" + meta.Project + "/" + meta.ID
	}
	return meta.Project + "/" + meta.ID
}

// entries returns the keys that a record has in the index, sorted.
func (t *Table[T, P]) entries(record P) (keys []string) {
	meta, is := record.Metadata(), record.traits()
	byID, byTime := t.position(record, false), t.position(record, true)
	terms := []string{term("session", is.session)}
	if !meta.DeletedAt.IsZero() {
		terms = append(terms, termTrash)
	}
	for _, term := range present(terms) {
		keys = append(keys, t.kind.idList(meta.Project, term)+byID)
	}
	terms = append(present(terms), termAll, term("state", is.state), term("template", is.template), term("family", is.family), term("offshoot", is.offshoot))
	if is.automatic {
		terms = append(terms, term("points", is.session))
	}
	for key, value := range meta.Labels {
		terms = append(terms, labelTerm(key, value))
	}
	for _, term := range present(terms) {
		keys = append(keys, t.kind.newestList(meta.Project, term)+byTime)
	}
	if is.host != "" {
		keys = append(keys, t.kind.hostList(is.host)+byID)
	}
	if t.kind == kindSession && is.state != "" {
		keys = append(keys, t.kind.clusterList(term("state", is.state))+byID)
	}
	if is.shared {
		keys = append(keys, t.kind.clusterList(termShared)+byID)
	}
	if is.storing {
		keys = append(keys, t.kind.clusterList(termStoring)+byID)
	}
	slices.Sort(keys)
	return keys
}

func present(terms []string) []string { return without(terms, []string{""}) }

// without returns those of all that are not among some.
func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(some, s) })
}
