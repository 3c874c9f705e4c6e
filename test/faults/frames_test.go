package faults

import (
	"crypto/tls"
	"io"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

// The faults of a server that writes its own HTTP/2 frames.
const (
	// These two prove that the request was not processed.
	refuseStream = iota
	goAwayBefore

	cancelStreamBefore
	protocolErrorAfterStore // which net/http would replay
	internalErrorAfterStore
	goAwayAfterStore
	cancelDuringReply
	frameFaults
)

func TestHTTP2Frames(t *testing.T) {
	l := newLedger()
	sendAll(t, startFrameServer(t, l, func() int { return l.draw(frameFaults) }), l)
}

func TestWhatHTTP2ProvesUnprocessedIsSentAgain(t *testing.T) {
	l := newLedger()
	url := startFrameServer(t, l, func() int { return l.draw(goAwayBefore + 1) })
	// A GOAWAY turns away every later stream too, so 5 attempts may not be enough.
	sendAll(t, url, l, qwetty.WithMaxAttempts(100), qwetty.WithAttemptTimeout(time.Minute))
	if len(l.stored) != *messages {
		t.Errorf("%d of %d were stored", len(l.stored), *messages)
	}
}

func startFrameServer(t *testing.T, l *ledger, draw func() int) (url string) {
	addr := testkit.FreeAddr(t)
	listener := listen(t, addr, http2Config())
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			c := &frameConn{Framer: http2.NewFramer(conn, conn), conn: conn.(*tls.Conn), ledger: l, draw: draw, streams: map[uint32]*stream{}}
			go c.serve()
		}
	}()
	return "https://" + addr
}

// A frameConn ignores write errors: the next read meets them too.
type frameConn struct {
	*http2.Framer
	conn    *tls.Conn
	ledger  *ledger
	draw    func() int
	streams map[uint32]*stream
	last    uint32 // the last stream that was taken on
	leaving bool
}

type stream struct {
	fault int
	body  []byte
}

func (c *frameConn) serve() {
	defer c.conn.Close()
	if _, err := io.CopyN(io.Discard, c.conn, int64(len(http2.ClientPreface))); err != nil {
		return
	}
	c.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	_ = c.WriteSettings()
	_ = c.WriteWindowUpdate(0, 1<<30)
	for {
		frame, err := c.ReadFrame()
		if err != nil {
			return
		}
		switch f := frame.(type) {
		case *http2.SettingsFrame:
			if !f.IsAck() {
				_ = c.WriteSettingsAck()
			}
		case *http2.PingFrame:
			_ = c.WritePing(true, f.Data)
		case *http2.MetaHeadersFrame:
			c.open(f.StreamID)
		case *http2.DataFrame:
			if s := c.streams[f.StreamID]; s != nil {
				if s.body = append(s.body, f.Data()...); f.StreamEnded() {
					c.answer(f.StreamID, s)
				}
			}
		case *http2.RSTStreamFrame:
			delete(c.streams, f.StreamID)
		}
		if c.leaving && len(c.streams) == 0 {
			_ = c.conn.CloseWrite() // as real servers hang up after their GOAWAY
		}
	}
}

func (c *frameConn) open(id uint32) {
	if c.leaving {
		return
	}
	switch fault := c.draw(); fault {
	case refuseStream:
		_ = c.WriteRSTStream(id, http2.ErrCodeRefusedStream)
	case cancelStreamBefore:
		_ = c.WriteRSTStream(id, http2.ErrCodeCancel)
	case goAwayBefore:
		c.goAway()
	default:
		c.streams[id], c.last = &stream{fault: fault}, id
	}
}

// goAway promises to take on no later stream. That holds after a close too, when
// TLS still hands out the frames that it has buffered.
func (c *frameConn) goAway() {
	c.leaving = true
	_ = c.WriteGoAway(c.last, http2.ErrCodeNo, nil)
}

// status200 is that header's entry in HPACK's static table.
var status200 = []byte{0x88}

func (c *frameConn) answer(id uint32, s *stream) {
	delete(c.streams, id)
	c.ledger.store(s.body)
	switch s.fault {
	case protocolErrorAfterStore:
		_ = c.WriteRSTStream(id, http2.ErrCodeProtocol)
	case internalErrorAfterStore:
		_ = c.WriteRSTStream(id, http2.ErrCodeInternal)
	case goAwayAfterStore:
		c.goAway()
		_ = c.conn.Close()
	case cancelDuringReply:
		_ = c.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: status200, EndHeaders: true})
		_ = c.WriteData(id, false, []byte(storedReply[:10]))
		// Once a reply has begun, not even this code may be believed.
		_ = c.WriteRSTStream(id, http2.ErrCodeRefusedStream)
	default:
		_ = c.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: status200, EndHeaders: true})
		_ = c.WriteData(id, true, []byte(storedReply))
	}
}
