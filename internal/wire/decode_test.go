package wire_test

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty/internal/wire"
)

type address struct {
	City  string `json:"city"`
	Floor int    `json:"floor"`
}

// An order is a model of a future endpoint, with a field of every kind.
type order struct {
	ID       string                     `json:"id"`
	Quantity int                        `json:"quantity"`
	Paid     bool                       `json:"paid"`
	Tags     []string                   `json:"tags"`
	Discount *float64                   `json:"discount"`
	Address  address                    `json:"address"`
	Parts    []order                    `json:"parts"`
	DueAt    time.Time                  `json:"dueAt"`
	Ignored  string                     `json:"-"`
	Extra    map[string]json.RawMessage `json:"extra,omitempty"`
}

func TestAModelMayHaveFieldsOfAnyType(t *testing.T) {
	half := 0.5
	for name, c := range map[string]struct {
		json       string
		want       order
		unreadable []string
	}{
		"every type": {
			json: `{"id":7,"quantity":3,"paid":true,"tags":["a","b"],"discount":0.5,"address":{"city":"Bandung","floor":2},"parts":[{"quantity":1}],"dueAt":1800000000}`,
			want: order{
				ID: "7", Quantity: 3, Paid: true, Tags: []string{"a", "b"}, Discount: &half,
				Address: address{"Bandung", 2}, Parts: []order{{Quantity: 1}}, DueAt: time.Unix(1_800_000_000, 0),
			},
		},
		"nulls": {
			json: `{"id":"7","quantity":null,"paid":null,"tags":null,"discount":null,"address":null}`,
			want: order{ID: "7"},
		},
		"wrong types go to Extra whole": {
			json: `{"id":"7","quantity":"many","tags":["a",1],"address":{"city":"Bandung","floor":"top"},"-":"x"}`,
			want: order{ID: "7", Extra: map[string]json.RawMessage{
				"quantity": []byte(`"many"`), "tags": []byte(`["a",1]`), "address": []byte(`{"city":"Bandung","floor":"top"}`), "-": []byte(`"x"`),
			}},
			unreadable: []string{"order.quantity", "order.tags", "order.address"},
		},
	} {
		decoder := wire.Decoder{Models: wire.NewModels(reflect.TypeFor[order]())}
		var got order
		err := decoder.Into(gjson.Parse(c.json), &got)
		diff := cmp.Diff(c.want, got) + cmp.Diff(c.unreadable, decoder.Unreadable)
		if err != nil || diff != "" {
			t.Errorf("%s: error %v (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestAStructThatIsNoModelIsRefusedAtStartup(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("NewModels accepted a struct without ID and Extra")
		}
	}()
	wire.NewModels(reflect.TypeFor[address]())
}
