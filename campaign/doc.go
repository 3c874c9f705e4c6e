// Package campaign sends one template to a list of phone numbers, so that nobody gets it twice.
//
// [ReadCSV] reads the list, [New] checks it against the template, [Campaign.Plan] tells the cost,
// and [Campaign.Run] sends. The package keeps no state: who has the message is in the client's
// ledger, under [Config.Key]. So after any stop or crash, the same calls go on where they ended.
//
// # How a run works
//
// A run first reports the skipped rows, and those whom the ledger knows as done. It gives the others
// to [qwetty.MessageService.Notify], five at a time and at low priority. A try can end in three ways:
//
//   - The recipient is finished: sent, unknown, or without a chat.
//   - The message is refused. After five refusals in a row, the run probes five rows, one at a time:
//     the last, and four evenly spaced ones. If all are refused too, it stops with [ErrRefused].
//     So a list may begin with a refused stretch, as it does on a resume. Each success raises the
//     threshold of five by the refusals since the last one, so that a half-refused list is finished.
//   - The try fails for now, as in an outage. The row is put off until all others were tried, and at
//     least as long as [qwetty.Advise] says. The next try waits too, for a pause that doubles up to two
//     minutes. After five failures in a row, the run tries one row at a time, the last and then random
//     ones, until a send gets an answer. After three hours in which nobody was finished, it stops.
//
// Those waits are on Go's clock, and not on that of package mock. So test an outage in [testing/synctest].
package campaign
