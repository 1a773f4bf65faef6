package curl

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	writeOutPiece = regexp.MustCompile(`%\{\w+\}|%%|\\[nrt]|[^%\\]+|(?s:.)`)
	escapes       = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", "%%", "%")
)

// parseWriteOut returns the pieces of the text that -w prints.
func (c *curl) parseWriteOut() (pieces []func(*transfer) string) {
	c.need(!strings.HasPrefix(c.writeOut, "@"), "-w with a file")
	for _, text := range writeOutPiece.FindAllString(c.writeOut, -1) {
		c.need(text != "%" && text != `\`, "-w with that format")
		if name, ok := strings.CutPrefix(text, "%{"); ok {
			pieces = append(pieces, c.variable(strings.TrimSuffix(name, "}")))
		} else {
			pieces = append(pieces, func(*transfer) string { return escapes.Replace(text) })
		}
	}
	return pieces
}

func (c *curl) variable(name string) func(*transfer) string {
	switch name {
	case "http_code", "response_code":
		return func(t *transfer) string { return fmt.Sprintf("%03d", t.response.StatusCode) }
	case "content_type":
		return func(t *transfer) string {
			c.need(len(t.response.Header.Values("Content-Type")) < 2, "-w with several content types")
			return t.response.Header.Get("Content-Type")
		}
	case "size_download":
		return func(t *transfer) string { return fmt.Sprint(t.received) }
	case "num_redirects":
		return func(t *transfer) string { return fmt.Sprint(t.redirects) }
	case "url_effective":
		return func(t *transfer) string {
			c.need(t.url.Fragment == "", "-w with a fragment")
			return t.url.Scheme + "://" + t.url.Host + t.url.RequestURI()
		}
	case "redirect_url":
		return func(t *transfer) string {
			if to := c.client.Redirection(t.url, t.response); to != nil {
				return to.Scheme + "://" + to.Host + to.RequestURI()
			}
			return ""
		}
	}
	c.Decline("-w %%{%s}", name)
	return nil
}
