package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// OS returns the real file system.
func OS() FS { return osFS{} }

type osFS struct{}

func (osFS) Lock(path string) (Folder, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := makeDurably(path); err != nil {
		return nil, err
	}
	lock, err := lockDirectory(path)
	if err != nil {
		return nil, err
	}
	return osFolder{lock, path, newSyncer()}, nil
}

// makeDurably is os.MkdirAll, but a power cut does not undo it.
func makeDurably(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeDurably(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return syncDirectory(parent)
}

type osFolder struct {
	lock   io.Closer
	path   string
	syncer *syncer
}

func (f osFolder) Close() error {
	defer f.syncer.close()
	return f.lock.Close()
}

func (f osFolder) at(name string) string { return filepath.Join(f.path, name) }

func (f osFolder) MakePrivate() error {
	err := os.Chmod(f.path, 0o700)
	if errors.Is(err, fs.ErrPermission) {
		return nil // a mounted volume often belongs to another user; the files are private still
	}
	return err
}

func (f osFolder) List() ([]string, error) {
	entries, err := os.ReadDir(f.path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (f osFolder) Open(name string) (File, error)   { return f.open(name, 0) }
func (f osFolder) Create(name string) (File, error) { return f.open(name, os.O_CREATE|os.O_TRUNC) }

func (f osFolder) open(name string, flags int) (File, error) {
	file, err := os.OpenFile(f.at(name), os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{file, f.syncer}, nil
}

func (f osFolder) Mkdir(name string) error      { return os.MkdirAll(f.at(name), 0o700) }
func (f osFolder) Rename(from, to string) error { return os.Rename(f.at(from), f.at(to)) }
func (f osFolder) Remove(name string) error     { return os.Remove(f.at(name)) }
func (f osFolder) Sync(name string) error       { return syncDirectory(f.at(name)) }

type osFile struct {
	*os.File
	syncer *syncer
}

func (f osFile) Sync() error { return f.syncer.sync(f.File) }

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
