package adapter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

// The largest answer that is read from rewire.
const maxAnswer = 2 << 30

// It takes no proxy, and gives idle connections up before rewire does.
var endpointClient = &http.Client{Transport: &http.Transport{
	MaxIdleConnsPerHost: 64, IdleConnTimeout: 5 * time.Second, DisableCompression: true, ReadBufferSize: 16 << 10,
}}

// fetch reads one object, or with no name a list, from the cache's endpoint.
func (r *hostedRun) fetch(ctx context.Context, mapping *meta.RESTMapping, namespace, name string, query url.Values, into runtime.Object) error {
	path := "/apis/" + mapping.Resource.GroupVersion().String()
	if mapping.Resource.Group == "" {
		path = "/api/" + mapping.Resource.Version
	}
	if namespace != "" {
		path += "/namespaces/" + url.PathEscape(namespace)
	}
	path += "/" + mapping.Resource.Resource + "/" + url.PathEscape(name) + "?" + query.Encode()
	failed := func(err error) error {
		// Such an error quotes the URL, which is to stay out of logs.
		if quoting, ok := errors.AsType[*url.Error](err); ok {
			err = quoting.Err
		}
		return fmt.Errorf("cannot read %s from rewire: %w", mapping.Resource.Resource, err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.Cache.URL+path, nil)
	if err != nil {
		return failed(err)
	}
	if formOf(into) == metadataOnly {
		request.Header.Set("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1")
	}
	response, err := endpointClient.Do(request)
	if err != nil {
		return failed(err)
	}
	defer response.Body.Close()
	body, err := readAll(io.LimitReader(response.Body, maxAnswer), response.ContentLength)
	if err != nil {
		return failed(err)
	}
	if response.StatusCode == http.StatusOK {
		return decode(body, into)
	}
	var status metav1.Status
	if json.Unmarshal(body, &status) != nil || status.Kind != "Status" {
		return failed(errors.New(response.Status))
	}
	return apierrors.FromObject(&status)
}

// decode leaves nothing of what the object held before, as a read from controller-runtime's cache does.
func decode(text []byte, into runtime.Object) error {
	if own, ok := into.(interface{ UnmarshalJSON([]byte) error }); ok && formOf(into) == unstructuredForm {
		return own.UnmarshalJSON(text)
	}
	reflect.ValueOf(into).Elem().SetZero()
	return json.Unmarshal(text, into)
}
