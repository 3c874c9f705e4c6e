package export

import "time"

// upgrade rewrites the state of format 1, which has no cursors and no server time.
// Every list is read again, except the old messages of a finished folder.
func (f *folder) upgrade() error {
	finished := f.Lists[chats].Done && f.ChatsDone == f.Lists[chats].Items
	f.Lists[messages].Done = finished
	for _, name := range allLists {
		// Format 1 appended to the files, so a crash could leave bytes after an unfinished list.
		old := f.Lists[name]
		if err := checkStart(f.listPath(name), old.digest, !old.Done); err != nil {
			return err
		}
		f.Lists[name] = &list{digest: old.digest}
	}
	f.Format = format
	if !finished {
		f.ChatsDone = 0
		return f.start()
	}
	// Format 1 read all the chats before any message. So the newest time in their
	// file is a server time from before the first message was read.
	err := eachLine(f.listPath(chats), f.Lists[chats].Size, func(line []byte) error {
		if at := timeOf(line, "updatedAt"); at.After(f.Since) {
			f.Since = at
		}
		return nil
	})
	if err != nil {
		return err
	}
	return f.start()
}

// messagesSince returns the time from which a folder of format 1 lacks messages,
// and the number of chats changed since. It needs the chats to be up to date:
// format 1 could miss a chat that was created while it ran, with all its messages.
func (f *folder) messagesSince() (since time.Time, changed int, err error) {
	since = f.Since
	var updated []time.Time
	err = eachLine(f.listPath(chats), f.Lists[chats].Size, func(line []byte) error {
		updated = append(updated, timeOf(line, "updatedAt"))
		if created := timeOf(line, "createdAt"); len(updated) > f.ChatsDone && created.Before(since) {
			since = created
		}
		return nil
	})
	for _, at := range updated {
		if !at.Before(since) {
			changed++
		}
	}
	return since, changed, err
}
