package export

import (
	"bufio"
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/tidwall/gjson"
)

// A digest identifies the content of a file of lines.
type digest struct {
	Size  int64  `json:"size"`
	CRC   uint32 `json:"crc"`
	Items int    `json:"items"`
}

// Write adds p to the content.
func (d *digest) Write(p []byte) (int, error) {
	d.Size += int64(len(p))
	d.CRC = crc32.Update(d.CRC, crc32.IEEETable, p)
	d.Items += bytes.Count(p, []byte("\n"))
	return len(p), nil
}

// readDigest returns the digest of up to limit bytes of a file, and whether the file has more.
// A missing file counts as empty.
func readDigest(path string, limit int64) (d digest, hasMore bool, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return d, false, nil
	}
	if err != nil {
		return d, false, err
	}
	defer file.Close()
	_, err = io.Copy(&d, io.LimitReader(file, limit))
	extra, _ := file.Read(make([]byte, 1))
	return d, extra > 0, err
}

// eachLine calls use for each line in the first size bytes of a file. It holds
// only one line in memory.
func eachLine(path string, size int64, use func(line []byte) error) error {
	if size == 0 {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	r := bufio.NewReader(io.LimitReader(file, size))
	for {
		line, err := r.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := use(line); err != nil {
			return err
		}
	}
}

func idOf(line []byte) string { return gjson.GetBytes(line, "id").Str }

// timeOf is the zero time if the item has no such field.
func timeOf(line []byte, field string) time.Time { return gjson.GetBytes(line, field).Time().UTC() }
