package throttle

// A line is a heap of turns with the earliest arrival first. A list would not
// do, as a retry goes back to its old place.
type line struct {
	turns []*Turn
	gone  int // how many have ever left
}

func (l *line) front() *Turn {
	if len(l.turns) == 0 {
		return nil
	}
	return l.turns[0]
}

func (l *line) Len() int           { return len(l.turns) }
func (l *line) Less(i, j int) bool { return l.turns[i].arrival < l.turns[j].arrival }

func (l *line) Swap(i, j int) {
	l.turns[i], l.turns[j] = l.turns[j], l.turns[i]
	l.turns[i].index, l.turns[j].index = i, j
}

func (l *line) Push(x any) {
	t := x.(*Turn)
	t.index = len(l.turns)
	l.turns = append(l.turns, t)
}

func (l *line) Pop() any {
	last := len(l.turns) - 1
	t := l.turns[last]
	l.turns[last] = nil
	l.turns = l.turns[:last]
	l.gone++
	return t
}
