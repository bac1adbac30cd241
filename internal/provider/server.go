package provider

import (
	"context"
	"fmt"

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

// server takes over the generation of configuration, in which the framework gives a resource no say.
type server struct {
	frameworkServer
	provider *cairn
}

// NewServer returns the provider as Terraform calls it.
func NewServer(version string) tfprotov6.ProviderServer {
	p := &cairn{version: version}
	return server{providerserver.NewProtocol6(p)().(frameworkServer), p}
}

func (s server) GenerateResourceConfig(ctx context.Context, req *tfprotov6.GenerateResourceConfigRequest) (*tfprotov6.GenerateResourceConfigResponse, error) {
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
