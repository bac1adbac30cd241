// Command workload is the program that tests run inside guests.
//
//	workload serve MIB     hold MIB of data, and answer on port 8080
//	workload get URL       fetch, verifying certificates, and print the body
//	workload read ADDRESS  connect from an IPv6 socket, send a GET, and print all that comes
//	workload flood URL     flood the host with writes to URL, and with all else
package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"syscall"
)

func main() {
	commands := map[string]func(string) error{"serve": serve, "get": get, "read": read, "flood": flood}
	err := errors.New("usage: workload serve MIB | get URL | read ADDRESS | flood URL")
	if len(os.Args) == 3 && commands[os.Args[1]] != nil {
		err = commands[os.Args[1]](os.Args[2])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func get(url string) error {
	resp, err := http.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err := io.Copy(os.Stdout, resp.Body); err != nil || resp.StatusCode == http.StatusOK {
		return err
	}
	return errors.New(resp.Status)
}

// read uses the kind of socket that Java opens for every connection, and that
// a dump of only the IPv4 ones would miss.
func read(address string) error {
	host, _, _ := net.SplitHostPort(address)
	target, err := net.ResolveTCPAddr("tcp4", address)
	if err != nil {
		return err
	}
	fd, err := syscall.Socket(syscall.AF_INET6, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	if err := syscall.Connect(fd, &syscall.SockaddrInet6{Port: target.Port, Addr: [16]byte(target.IP.To16())}); err != nil {
		return err
	}
	conn := os.NewFile(uintptr(fd), strconv.Quote(address))
	fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n\r\n", host)
	_, err = io.Copy(os.Stdout, conn)
	return err
}
