package httpapi

import (
	"embed"
	"net/http"
)

//go:embed page
var pageFiles embed.FS

// pagePolicy lets the page use its own files and endpoints and nothing else. With trusted types
// required and none allowed, a browser refuses to treat any string as markup.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// servePage answers with one of the page's files.
func servePage(w http.ResponseWriter, path string) error {
	var contentType string
	switch path {
	case "/":
		path, contentType = "/page/index.html", "text/html; charset=utf-8"
		w.Header().Set("Content-Security-Policy", pagePolicy)
	case "/page/page.js", "/page/dial.js":
		contentType = "text/javascript; charset=utf-8"
	case "/page/page.css":
		contentType = "text/css; charset=utf-8"
	case "/page/icon.svg":
		contentType = "image/svg+xml"
	default:
		return refuse(http.StatusNotFound, "no such path: keys are under /v1/keys/")
	}
	file, err := pageFiles.ReadFile(path[1:])
	if err != nil {
		return err
	}
	return send(w, contentType, file)
}
