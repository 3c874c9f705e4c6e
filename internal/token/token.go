// Package token writes the text of checkpoints and cursors, which users store.
//
// A token is a prefix, the format's number, a dot, and base64url of the data and
// its big-endian CRC-32.
package token

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
)

// maxLength is far more than any token has.
const maxLength = 16 << 10

// A Kind is one sort of token, such as a cursor. Format is the number of its newest format.
type Kind struct {
	Name, BelongsTo, Prefix string
	Format                  int
}

// Seal returns the token for data in the newest format.
func (k Kind) Seal(data []byte) string {
	data = binary.BigEndian.AppendUint32(data[:len(data):len(data)], crc32.ChecksumIEEE(data))
	return k.Prefix + strconv.Itoa(k.Format) + "." + base64.RawURLEncoding.EncodeToString(data)
}

// Open checks a token, and returns its format and data.
func (k Kind) Open(text string) (format int, data []byte, err error) {
	// Editors add line ends, and some a byte order mark.
	prefix, body, _ := strings.Cut(strings.Trim(text, " \t\r\n\ufeff"), ".")
	digits, ok := strings.CutPrefix(prefix, k.Prefix)
	format, err = strconv.Atoi(digits)
	if !ok || err != nil || format < 1 {
		return 0, nil, k.Damaged()
	}
	if format > k.Format {
		return 0, nil, fmt.Errorf("the %s has format %d, which needs a newer version of this SDK", k.Name, format)
	}
	if len(body) > maxLength {
		return 0, nil, k.Damaged()
	}
	data, err = base64.RawURLEncoding.Strict().DecodeString(body)
	end := len(data) - crc32.Size
	if err != nil || end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return 0, nil, k.Damaged()
	}
	return format, data[:end], nil
}

// Damaged returns the error for a token that cannot be read.
func (k Kind) Damaged() error { return fmt.Errorf("the %s is damaged, or is not a %[1]s", k.Name) }
