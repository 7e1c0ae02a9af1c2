package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Format is the version of the files that this release writes, and the newest that it reads.
const Format = 1

// Errors about a directory wrap one of these, or the file system's own.
var (
	// ErrLocked means that another node has the directory open.
	ErrLocked = errors.New("in use by another node; stop that node or choose another directory")
	// ErrNewerFormat means that a later release wrote the directory.
	ErrNewerFormat = errors.New("written by a newer release")
	// ErrForeign means that the directory holds something other than a node's data.
	ErrForeign = errors.New("not empty and not a Ringlet data directory")
	// ErrDamaged means that something that was synced is no longer as it was.
	ErrDamaged = errors.New("damaged")
	// ErrStuck means that a call to the disk has not returned for StuckAfter.
	ErrStuck = errors.New("the disk does not answer")
)

// A Dir is an open data directory. Identity and SetIdentity may be called from any goroutine, the
// other methods from one at a time. None but Start may be called inside Owner.Do.
type Dir struct {
	path   string
	folder Folder
	turn   chan struct{} // held while the identity or the whole directory is being worked on
	closed chan struct{}
	chain  *chain // ready for Start; nil if there is a log that has not been replayed
	log    *Log

	minSegment int64 // tests make it smaller
}

// Open locks the directory at path, which it creates or makes private, and finishes any SetAside
// or Reset that a crash interrupted. It leaves damage for Identity and Replay to report, so that
// the caller can then set the files aside.
func Open(fs FS, path string) (*Dir, error) {
	d := &Dir{path: path, turn: make(chan struct{}, 1), closed: make(chan struct{}), minSegment: minSegment}
	var err error
	if d.folder, err = fs.Lock(path); err != nil {
		return nil, d.explain(err)
	}
	if err := d.prepare(); err != nil {
		_ = d.folder.Close()
		return nil, d.explain(err)
	}
	return d, nil
}

func (d *Dir) prepare() error {
	names, err := d.folder.List()
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, isIgnored)
	marker := slices.IndexFunc(names, isMarker)
	if len(names) > 0 && marker < 0 && !slices.ContainsFunc(names, isData) {
		return fmt.Errorf("%w: it holds %q; choose an empty directory", ErrForeign, names[0])
	}
	m, err := readManifest(d.folder)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return err
	}
	if err == nil && m.last == 0 && !slices.ContainsFunc(names, isSegment) {
		d.chain = newChain(d.folder)
	}
	if err := d.folder.MakePrivate(); err != nil {
		return err
	}
	if len(names) == 0 {
		return d.begin()
	}
	// A process that was killed may have left names that a power cut would still undo.
	if err := d.folder.Sync("."); err != nil || marker < 0 {
		return err
	}
	return d.resume(names[marker])
}

// begin makes the log an empty one.
func (d *Dir) begin() error {
	d.chain = newChain(d.folder)
	return replaceSmall(d.folder, manifestName, new(manifest).encode())
}

func (d *Dir) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("data directory %s: %w", d.path, err)
}

// alone runs work while nothing else does, unless the directory is closed.
func (d *Dir) alone(work func() error) error {
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-d.closed:
	}
	if isClosed(d.closed) {
		return d.explain(fs.ErrClosed)
	}
	return d.explain(work())
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Identity decodes what SetIdentity last stored. It fails with ErrDamaged if that is corrupt, or
// missing although there is a log.
func (d *Dir) Identity(into wire.Body) (found bool, err error) {
	err = d.alone(func() error {
		body, err := readSmall(d.folder, identityName)
		if errors.Is(err, fs.ErrNotExist) {
			m, err := readManifest(d.folder)
			if err == nil && m.last > 0 {
				return missing(identityName)
			}
			return err
		}
		if err != nil {
			return err
		}
		if err := new(wire.Codec).Decode(body, into); err != nil {
			return damaged(identityName, 0, err.Error())
		}
		found = true
		return nil
	})
	return found, err
}

// SetIdentity stores identity, atomically and durably. The first call must precede the first Save.
func (d *Dir) SetIdentity(identity wire.Body) error {
	body := new(wire.Codec).Append(nil, identity)
	return d.alone(func() error { return replaceSmall(d.folder, identityName, body) })
}

// Replay passes each entry of the log to each, in order; body is valid only during the call. It
// cuts off a torn tail, and what it passed is durable when it returns. After an error, such as
// ErrDamaged or one from each, the caller must discard all that it was passed.
func (d *Dir) Replay(each func(kind wire.Kind, body []byte) error) (err error) {
	if d.log != nil {
		panic("disk: Replay after Start")
	}
	if isClosed(d.closed) {
		return d.explain(fs.ErrClosed)
	}
	d.chain, err = replay(d.folder, each)
	return d.explain(err)
}

// Start opens the log for saving. If there is a log, Replay must have succeeded. Until the first
// Save, or Close, nothing calls owner.
func (d *Dir) Start(owner Owner) *Log {
	if d.chain == nil {
		panic("disk: Start needs a successful Replay")
	}
	d.log, d.chain = startLog(d.chain, newSweep(d.chain.swept, d.minSegment), owner, d.explain), nil
	return d.log
}

// Close syncs and seals what was saved, stops the log and unlocks the directory. It returns the
// log's failure, if there was one. It waits no longer than StuckAfter for any call to the disk.
func (d *Dir) Close() error { return d.close(true) }

// Abandon stops the log and unlocks the directory as a crash would: with no last write or sync.
func (d *Dir) Abandon() { _ = d.close(false) }

func (d *Dir) close(flush bool) error {
	if isClosed(d.closed) {
		return nil
	}
	err := d.stopLog(flush)
	close(d.closed)
	select {
	case d.turn <- struct{}{}:
	case <-time.After(StuckAfter):
		err = errors.Join(err, d.explain(ErrStuck))
	}
	return errors.Join(err, d.explain(d.folder.Close()))
}

func (d *Dir) stopLog(flush bool) (err error) {
	if d.log != nil {
		err = d.log.stop(flush)
	}
	d.log, d.chain = nil, nil
	return err
}
