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
	stored := newStore()
	url := startFrameServer(t, stored, newFaultMix(frameFaults))
	sendAll(t, url, stored, minSentMultiplexed)
}

func TestWhatHTTP2ProvesUnprocessedIsSentAgain(t *testing.T) {
	stored := newStore()
	url := startFrameServer(t, stored, newFaultMix(goAwayBefore+1))
	// A GOAWAY refuses every later stream too, so 5 attempts may not be enough.
	sendAll(t, url, stored, 100, qwetty.WithMaxAttempts(100), qwetty.WithAttemptTimeout(time.Minute))
}

func startFrameServer(t *testing.T, stored *store, faults *faultMix) (url string) {
	addr := testkit.FreeAddr(t)
	listener := listen(t, addr, http2Config())
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			c := &frameConn{Framer: http2.NewFramer(conn, conn), conn: conn.(*tls.Conn), stored: stored, faults: faults, streams: map[uint32]*stream{}}
			go c.serve()
		}
	}()
	return "https://" + addr
}

// A frameConn ignores write errors: the next read meets them too.
type frameConn struct {
	*http2.Framer
	conn    *tls.Conn
	stored  *store
	faults  *faultMix
	streams map[uint32]*stream
	last    uint32 // the last stream that was accepted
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
			c.receive(f)
		case *http2.RSTStreamFrame:
			delete(c.streams, f.StreamID)
		}
		if c.leaving && len(c.streams) == 0 {
			_ = c.conn.CloseWrite() // real servers close the connection after their GOAWAY
		}
	}
}

func (c *frameConn) open(id uint32) {
	if c.leaving {
		return
	}
	fault := c.faults.next()
	switch fault {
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

func (c *frameConn) receive(f *http2.DataFrame) {
	s := c.streams[f.StreamID]
	if s == nil {
		return
	}
	s.body = append(s.body, f.Data()...)
	if f.StreamEnded() {
		c.answer(f.StreamID, s)
	}
}

// goAway promises to accept no later stream. That holds after a close too, when
// TLS still hands out the frames that it has buffered.
func (c *frameConn) goAway() {
	c.leaving = true
	_ = c.WriteGoAway(c.last, http2.ErrCodeNo, nil)
}

// status200 is that header's entry in HPACK's static table.
var status200 = []byte{0x88}

func (c *frameConn) answer(id uint32, s *stream) {
	delete(c.streams, id)
	c.stored.add(s.body)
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
		// Once a reply has begun, this code no longer proves that nothing was stored.
		_ = c.WriteRSTStream(id, http2.ErrCodeRefusedStream)
	default:
		_ = c.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: status200, EndHeaders: true})
		_ = c.WriteData(id, true, []byte(storedReply))
	}
}
