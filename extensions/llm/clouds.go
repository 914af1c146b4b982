package llm

import (
	"context"
	"fmt"
	"net/http"

	"github.com/anthropics/anthropic-sdk-go/v2/bedrock"
	"github.com/anthropics/anthropic-sdk-go/v2/vertex"
	"github.com/aws/aws-sdk-go-v2/config"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/genai"
)

// Each cloud's library finds the process's identity by its own rules. The
// clients outlive any one request, and so do their contexts.

func bedrockIn(region string) func(account, *http.Client) (client, error) {
	return func(_ account, transport *http.Client) (client, error) {
		identity, err := config.LoadDefaultConfig(context.Background(), config.WithRegion(region))
		if err != nil {
			return nil, fmt.Errorf("finding the AWS identity: %w", err)
		}
		return newClaude(transport, bedrock.WithConfig(identity)), nil
	}
}

type vertexProject struct{ id, location string }

func (p vertexProject) claude(_ account, transport *http.Client) (client, error) {
	identity, err := googleIdentity()
	if err != nil {
		return nil, err
	}
	return newClaude(transport, vertex.WithCredentials(context.Background(), p.location, p.id, identity)), nil
}

func (p vertexProject) gemini(_ account, transport *http.Client) (client, error) {
	identity, err := googleIdentity()
	if err != nil {
		return nil, err
	}
	sdk, err := genai.NewClient(context.Background(), &genai.ClientConfig{
		Backend: genai.BackendVertexAI, Project: p.id, Location: p.location,
		HTTPClient: &http.Client{Transport: &oauth2.Transport{Source: identity.TokenSource, Base: transport.Transport}},
	})
	if err != nil {
		return nil, err
	}
	base := sdk.ClientConfig().HTTPOptions
	return gemini{sdk, fmt.Sprintf("%s%s/projects/%s/locations/%s/publishers/google/models/", base.BaseURL, base.APIVersion, p.id, p.location)}, nil
}

func googleIdentity() (*google.Credentials, error) {
	return google.FindDefaultCredentials(context.Background(), "https://www.googleapis.com/auth/cloud-platform")
}
