package push

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"mime"
	"net"
	"net/smtp"
	"net/url"
	"strings"
	"time"
)

// sendMail takes Shoutrrr's form of URL. Shoutrrr's own sender runs templates, which
// keeps the linker from dropping any method, and so adds 3 MB to every process.
func sendMail(address url.URL, message string) error {
	from, to := correspondents(address)
	if from == "" || to == "" {
		return errors.New("it needs the options \"from\" and \"to\", each with an address")
	}
	client, err := dialMail(address)
	if err != nil {
		return err
	}
	defer client.Close()
	err = client.Mail(from)
	for recipient := range strings.SplitSeq(to, ",") {
		err = cmp.Or(err, client.Rcpt(recipient))
	}
	if err != nil {
		return err
	}
	body, err := client.Data()
	if err != nil {
		return err
	}
	subject, _, _ := strings.Cut(message, "\n")
	fmt.Fprintf(body, "From: %s\nTo: %s\nDate: %s\nSubject: %s\nContent-Type: text/plain; charset=utf-8\n\n%s\n",
		from, to, time.Now().Format(time.RFC1123Z), mime.QEncoding.Encode("utf-8", subject), message)
	return body.Close()
}

func correspondents(address url.URL) (from, to string) {
	// A plus belongs to an address here, and does not stand for a space.
	address.RawQuery = strings.ReplaceAll(address.RawQuery, "+", "%2B")
	options := map[string]string{}
	for name, values := range address.Query() {
		options[strings.ToLower(name)] = values[0]
	}
	return cmp.Or(options["from"], options["fromaddress"]), cmp.Or(options["to"], options["toaddresses"])
}

// dialMail sends a password only over TLS, or to this machine.
func dialMail(address url.URL) (*smtp.Client, error) {
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "587")), sendTime)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(sendTime))
	secure := &tls.Config{ServerName: address.Hostname()}
	if address.Port() == "465" {
		conn = tls.Client(conn, secure)
	}
	client, err := smtp.NewClient(conn, address.Hostname())
	if err != nil {
		return nil, err
	}
	if offered, _ := client.Extension("STARTTLS"); offered {
		err = client.StartTLS(secure)
	}
	if password, given := address.User.Password(); given && err == nil {
		err = client.Auth(smtp.PlainAuth("", address.User.Username(), password, address.Hostname()))
	}
	if err != nil {
		client.Close()
	}
	return client, err
}
