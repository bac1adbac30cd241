package main

import (
	"encoding/json"
	"io"
	"net/http"

	"github.com/coder/websocket"
)

// mirror describes the request that it got. It answers with the headers that
// the query names, and with a redirect if one of them is Location.
func mirror(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	for name, values := range r.URL.Query() {
		w.Header()[name] = values
	}
	if r.URL.Query().Has("Location") {
		w.WriteHeader(http.StatusTemporaryRedirect)
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"Method": r.Method, "Host": r.Host, "URI": r.RequestURI, "Header": r.Header, "Body": string(body)})
}

// echo returns each WebSocket message.
func echo(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	conn := websocket.NetConn(r.Context(), socket, websocket.MessageText)
	defer conn.Close()
	_, _ = io.Copy(conn, conn)
}
