package resp

import "slices"

// command handles COMMAND, which describes the commands that work.
func (c *conn) command(a args) error {
	if a.left == 0 {
		return c.commandInfo(a)
	}
	return c.subcommand("command", a,
		command{"count", 2, 0, (*conn).commandCount},
		command{"list", 2, 0, (*conn).commandList},
		command{"info", -2, 0, (*conn).commandInfo},
		command{"docs", -2, 0, (*conn).commandDocs},
		command{"getkeys", -3, 0, (*conn).commandGetKeys},
	)
}

func (s *Server) commandNames() (names []string) {
	for name, cmd := range s.commands {
		if cmd.flags&refused == 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// working returns the command of this name, or nil if there is none that works.
func (s *Server) working(name []byte) *command {
	var w word
	if cmd := s.commands[string(w.fold(name))]; cmd != nil && cmd.flags&refused == 0 {
		return cmd
	}
	return nil
}

func (c *conn) commandCount(args) error {
	c.reply().integer(int64(len(c.server.commandNames())))
	return nil
}

func (c *conn) commandList(args) error {
	names := c.server.commandNames()
	c.reply().array(len(names))
	c.out.texts(names...)
	return nil
}

// commandDocs has no help texts to give.
func (c *conn) commandDocs(args) error {
	c.reply().pairs(0)
	return nil
}

func (c *conn) commandInfo(a args) error {
	if a.left == 0 {
		a = args{} // not to write into the input
		for _, name := range c.server.commandNames() {
			a = args{appendBulk(a.encoded, name), a.left + 1}
		}
	}
	c.reply().array(a.left)
	for a.left > 0 {
		if cmd := c.server.working(a.next()); cmd != nil {
			cmd.describe(&c.out)
		} else {
			c.out.null()
		}
	}
	return nil
}

func (cmd *command) describe(w *writer) {
	w.array(10)
	w.text(cmd.name)
	w.integer(int64(cmd.arity))
	if cmd.flags&(reads|writes) == 0 {
		w.set(0)
	} else {
		w.set(1)
		w.status(either(cmd.flags&writes != 0, "write", "readonly"))
	}
	var first, last, step int64
	switch {
	case cmd.flags&oneKey != 0:
		first, last, step = 1, 1, 1
	case cmd.flags&allKeys != 0:
		first, last, step = 1, -1, 1
	case cmd.flags&keyPairs != 0:
		first, last, step = 1, -1, 2
	}
	w.integer(first)
	w.integer(last)
	w.integer(step)
	for range 4 { // ACL categories, tips, key specifications and subcommands
		w.set(0)
	}
}

func (c *conn) commandGetKeys(a args) error {
	cmd := c.server.working(a.next())
	switch {
	case cmd == nil:
		return refusal("ERR Invalid command specified")
	case !cmd.isKey(0):
		return refusal("ERR The command has no key arguments")
	case !fits(cmd.arity, 1+a.left):
		return refusal("ERR Invalid number of arguments specified for command")
	}
	keys := 0
	for i := range a.left {
		if cmd.isKey(i) {
			keys++
		}
	}
	c.reply().array(keys)
	for i := 0; a.left > 0; i++ {
		if arg := a.next(); cmd.isKey(i) {
			c.out.bulk(arg)
		}
	}
	return nil
}
