package provider

import (
	"context"
	"fmt"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

// frameworkServer has the methods that Terraform's plugin server looks for by type assertion.
type frameworkServer interface {
	tfprotov6.ProviderServer
	tfprotov6.ListResourceServer
	tfprotov6.ActionServer
}

// server does two things in which the framework gives a provider no say: it
// generates configuration, and it lets an interrupted action report its failure.
type server struct {
	frameworkServer
	provider *cairn
	// acting is held for reading by each action, until its last event has been sent.
	acting sync.RWMutex
}

// NewServer returns the provider as Terraform calls it.
func NewServer(version string) tfprotov6.ProviderServer {
	p := &cairn{version: version}
	return &server{frameworkServer: providerserver.NewProtocol6(p)().(frameworkServer), provider: p}
}

func (s *server) InvokeAction(ctx context.Context, req *tfprotov6.InvokeActionRequest) (*tfprotov6.InvokeActionServerStream, error) {
	stream, err := s.frameworkServer.InvokeAction(ctx, req)
	if err != nil {
		return nil, err
	}
	return &tfprotov6.InvokeActionServerStream{Events: func(push func(tfprotov6.InvokeActionEvent) bool) {
		s.acting.RLock()
		defer s.acting.RUnlock()
		stream.Events(push)
	}}, nil
}

// StopProvider cancels the actions, and waits for them. Once it has returned their
// events are dropped, and Terraform takes an action with no last event for a success.
func (s *server) StopProvider(ctx context.Context, req *tfprotov6.StopProviderRequest) (*tfprotov6.StopProviderResponse, error) {
	resp, err := s.frameworkServer.StopProvider(ctx, req)
	s.acting.Lock()
	defer s.acting.Unlock()
	return resp, err
}

// GetProviderSchema adds the capability without which Terraform generates configuration by itself.
// The framework has it, but leaves it out of its answer.
func (s *server) GetProviderSchema(ctx context.Context, req *tfprotov6.GetProviderSchemaRequest) (*tfprotov6.GetProviderSchemaResponse, error) {
	resp, err := s.frameworkServer.GetProviderSchema(ctx, req)
	if err == nil {
		resp.ServerCapabilities.GenerateResourceConfig = true
	}
	return resp, err
}

func (s *server) GenerateResourceConfig(ctx context.Context, req *tfprotov6.GenerateResourceConfigRequest) (*tfprotov6.GenerateResourceConfigResponse, error) {
	for _, newResource := range s.provider.Resources(ctx) {
		if r, ok := newResource().(base.Importable); ok && base.TypeName(ctx, r) == req.TypeName && req.State != nil {
			config, err := generate(ctx, r, req.State)
			if err != nil {
				return nil, fmt.Errorf("generating the configuration of a %s: %w", req.TypeName, err)
			}
			return &tfprotov6.GenerateResourceConfigResponse{Config: &config}, nil
		}
	}
	return s.frameworkServer.GenerateResourceConfig(ctx, req)
}

func generate(ctx context.Context, r base.Importable, encoded *tfprotov6.DynamicValue) (none tfprotov6.DynamicValue, _ error) {
	typ := base.SchemaOf(ctx, r).Type().TerraformType(ctx)
	state, err := encoded.Unmarshal(typ)
	if err != nil {
		return none, err
	}
	config, err := r.Configuration(ctx, state)
	if err != nil {
		return none, err
	}
	return tfprotov6.NewDynamicValue(typ, config)
}
