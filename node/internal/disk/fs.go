package disk

import "io"

// An FS is a file system: the real one, or one in which tests can cut the power.
type FS interface {
	// Lock creates the directory if need be, durably, and holds it until the Folder is closed.
	// It fails with ErrLocked if another holds it.
	Lock(path string) (Folder, error)
}

// A Folder is a locked directory. Names are relative to it, with slashes. Its methods may be
// called from several goroutines. A crash may undo any change to names that Sync has not covered.
type Folder interface {
	// MakePrivate shuts other users out.
	MakePrivate() error
	// List returns the names at the top level, sorted.
	List() ([]string, error)
	// Open opens a file for reading and writing, or fails with fs.ErrNotExist.
	Open(name string) (File, error)
	// Create opens an empty private file, in place of any of that name.
	Create(name string) (File, error)
	// Mkdir makes a private subfolder, unless it exists.
	Mkdir(name string) error
	// Rename moves a file, in place of any at the destination.
	Rename(from, to string) error
	// Remove deletes a file.
	Remove(name string) error
	// Sync makes the names in a subfolder durable, or those at the top level for ".".
	Sync(name string) error
	// Close gives up the lock.
	Close() error
}

// A File is an open file.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Size returns the length.
	Size() (int64, error)
	// Truncate shortens the file.
	Truncate(size int64) error
	// Sync makes the contents and the length durable.
	Sync() error
}
