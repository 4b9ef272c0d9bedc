// Package play stands in for an API server that is faster than any client. It serves prepared bytes on loopback.
package play

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rewire.test/bench/load"
)

const protobufType = "application/vnd.kubernetes.protobuf"

// Contents is what lists give.
type Contents struct {
	Version string
	Items   map[load.Kind][]load.Wire
}

// Prepare encodes a load's present objects.
func Prepare(l *load.Load) *Contents {
	contents := &Contents{Version: strconv.Itoa(l.Version), Items: map[load.Kind][]load.Wire{}}
	for kind, objects := range l.Objects {
		contents.Items[kind] = load.Items(objects)
	}
	return contents
}

// Server speaks HTTP/1.1 over TLS, with Go's net/http as the API server does. It has one client.
type Server struct {
	server   *httptest.Server
	contents atomic.Pointer[Contents]
	watches  map[load.Kind]chan *Watch
}

type connectionKey struct{}

// New starts a server on a free port.
func New(contents *Contents) (*Server, error) {
	identity, err := selfSigned()
	if err != nil {
		return nil, err
	}
	s := &Server{watches: map[load.Kind]chan *Watch{}}
	s.Replace(contents)
	routes := http.NewServeMux()
	serveDiscovery(routes)
	for _, kind := range load.Kinds {
		s.watches[kind] = make(chan *Watch)
		routes.HandleFunc("GET "+kind.Path(), func(w http.ResponseWriter, r *http.Request) {
			protobuf := kind == load.Pod && strings.HasPrefix(r.Header.Get("Accept"), protobufType)
			if watch, _ := strconv.ParseBool(r.FormValue("watch")); watch {
				s.watch(w, r, kind, protobuf)
			} else {
				s.list(w, r, kind, protobuf)
			}
		})
	}
	s.server = httptest.NewUnstartedServer(routes)
	s.server.Listener = corkingListener{s.server.Listener}
	s.server.TLS = &tls.Config{Certificates: []tls.Certificate{identity}}
	// Clients are killed, and their broken connections are no news.
	s.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.server.Config.ConnContext = func(ctx context.Context, connection net.Conn) context.Context {
		return context.WithValue(ctx, connectionKey{}, connection.(*tls.Conn).NetConn())
	}
	s.server.StartTLS()
	return s, nil
}

// selfSigned makes a certificate that is no authority's: rustls refuses httptest's own for being one.
func selfSigned() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "play"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: key}, err
}

// URL is the server's address.
func (s *Server) URL() string { return s.server.URL }

// Authority is the certificate to trust, as PEM.
func (s *Server) Authority() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.server.Certificate().Raw})
}

// Replace changes what lists give.
func (s *Server) Replace(contents *Contents) { s.contents.Store(contents) }

// Close ends every connection.
func (s *Server) Close() {
	s.server.CloseClientConnections()
	s.server.Close()
}

func (s *Server) list(w http.ResponseWriter, r *http.Request, kind load.Kind, protobuf bool) {
	contents := s.contents.Load()
	from, _ := strconv.Atoi(r.FormValue("continue"))
	items := contents.Items[kind]
	items = items[max(0, min(from, len(items))):]
	metadata := metav1.ListMeta{ResourceVersion: contents.Version}
	if limit, _ := strconv.Atoi(r.FormValue("limit")); limit > 0 && limit < len(items) {
		items, metadata.Continue = items[:limit], strconv.Itoa(from+limit)
	}
	w.Header().Set("Content-Type", "application/json")
	if protobuf {
		w.Header().Set("Content-Type", protobufType)
	}
	// A client that has gone is noticed by whoever waits for its reconciles.
	_, _ = w.Write(load.Page(kind, metadata, items, protobuf))
}

func serveDiscovery(routes *http.ServeMux) {
	serve := func(path string, document any) {
		routes.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(document)
		})
	}
	meta := func(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }
	resources, versions := map[string]*metav1.APIResourceList{}, map[string][]metav1.GroupVersionForDiscovery{}
	for _, kind := range load.Kinds {
		list := resources[kind.Root()]
		if list == nil {
			list = &metav1.APIResourceList{TypeMeta: meta("APIResourceList"), GroupVersion: kind.APIVersion()}
			resources[kind.Root()] = list
			serve(kind.Root(), list)
			version := metav1.GroupVersionForDiscovery{GroupVersion: kind.APIVersion(), Version: kind.Version}
			versions[kind.Group] = append(versions[kind.Group], version)
		}
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: kind.Plural, SingularName: strings.ToLower(kind.Name), Kind: kind.Name,
			Namespaced: true, Verbs: []string{"list", "watch"},
		})
	}
	groups := metav1.APIGroupList{TypeMeta: meta("APIGroupList")}
	for name, served := range versions {
		if name != "" {
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: name, Versions: served, PreferredVersion: served[0]})
		}
	}
	serve("/api", metav1.APIVersions{TypeMeta: meta("APIVersions"), Versions: []string{"v1"}})
	serve("/apis", groups)
}
