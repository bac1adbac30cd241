package control

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
)

type identity struct {
	SandboxID   string `json:"sandboxID"`
	TemplateID  string `json:"templateID"`
	ClientID    string `json:"clientID"`
	EnvdVersion string `json:"envdVersion"`
}

func identify(s *api.Session) identity {
	return identity{SandboxID: sandbox.ID(s.ID), TemplateID: s.TemplateID, ClientID: "cairn", EnvdVersion: envdVersion}
}

// detail has no token, since a caller who may only read is given it too.
type detail struct {
	identity
	Alias     string            `json:"alias,omitempty"`
	State     sandbox.State     `json:"state"`
	StartedAt time.Time         `json:"startedAt"`
	EndAt     time.Time         `json:"endAt"`
	CPUs      int               `json:"cpuCount"`
	MemoryMiB int               `json:"memoryMB"`
	DiskMiB   int               `json:"diskSizeMB"`
	Metadata  map[string]string `json:"metadata"`
	Internet  bool              `json:"allowInternetAccess"`
	Network   struct {
		Public   bool   `json:"allowPublicTraffic"`
		HostMask string `json:"maskRequestHost,omitempty"`
	} `json:"network"`
	Lifecycle struct {
		AutoResume bool   `json:"autoResume"`
		OnTimeout  string `json:"onTimeout"`
	} `json:"lifecycle"`
}

func toDetail(s *api.Session, t *api.Template) detail {
	d := detail{
		identity: identify(s), Alias: t.Name, State: sandbox.StateOf(s), StartedAt: s.CreatedAt, EndAt: s.Deadline,
		CPUs: t.VCPUs, MemoryMiB: t.MemoryMiB, DiskMiB: t.DiskMiB, Metadata: sandbox.Metadata(s), Internet: s.PolicyID != "",
	}
	if d.EndAt.IsZero() {
		d.EndAt = time.Now().UTC() // the SDKs need one
	}
	d.Network.Public, d.Network.HostMask = s.Labels[sandbox.LabelPrivate] == "", s.Labels[sandbox.LabelHostMask]
	d.Lifecycle.AutoResume, d.Lifecycle.OnTimeout = s.OnDeadline == api.DeadlinePause, "pause"
	if cmp.Or(s.OnDeadline, api.DeadlineDelete) == api.DeadlineDelete {
		d.Lifecycle.OnTimeout = "kill"
	}
	return d
}

func (c call) details(sessions ...api.Session) ([]detail, error) {
	details, templates := []detail{}, map[string]*api.Template{}
	for _, s := range sessions {
		if templates[s.TemplateID] == nil {
			// A session outlives its template.
			t, err := c.client.Templates.Get(c.ctx, s.TemplateID)
			if err != nil && !api.HasCode(err, api.CodeNotFound) {
				return nil, err
			}
			templates[s.TemplateID] = cmp.Or(t, &api.Template{})
		}
		details = append(details, toDetail(&s, templates[s.TemplateID]))
	}
	return details, nil
}

func (c call) describe() error {
	s, err := c.find(nil)
	if err != nil {
		return err
	}
	details, err := c.details(*s)
	if err != nil {
		return err
	}
	return sandbox.Reply(c.w, http.StatusOK, details[0])
}

type metric struct {
	At          time.Time `json:"timestamp"`
	Unix        int64     `json:"timestampUnix"`
	CPUs        int       `json:"cpuCount"`
	CPUPercent  float64   `json:"cpuUsedPct"`
	MemoryUsed  int64     `json:"memUsed"`
	MemoryCache int64     `json:"memCache"`
	Memory      int64     `json:"memTotal"`
	DiskUsed    int64     `json:"diskUsed"`
	Disk        int64     `json:"diskTotal"`
}

func (c call) metrics() error {
	s, err := c.find(nil)
	if err != nil {
		return err
	}
	query := c.r.URL.Query()
	start, startErr := strconv.ParseInt(cmp.Or(query.Get("start"), "0"), 10, 64)
	end, endErr := strconv.ParseInt(cmp.Or(query.Get("end"), strconv.FormatInt(math.MaxInt64, 10)), 10, 64)
	if startErr != nil || endErr != nil {
		return api.Errorf(api.CodeInvalid, "start and end are whole seconds since 1970")
	}
	samples, err := c.client.SessionUsage(c.ctx, s.ID)
	if err != nil {
		return err
	}
	metrics := []metric{}
	for _, u := range samples {
		if at := u.At.Unix(); start <= at && at <= end {
			metrics = append(metrics, metric{
				At: u.At, Unix: at, CPUs: u.CPUs, CPUPercent: u.CPUPercent,
				MemoryUsed: u.MemoryUsedBytes, MemoryCache: u.MemoryCacheBytes, Memory: u.MemoryBytes, DiskUsed: u.DiskUsedBytes, Disk: u.DiskBytes,
			})
		}
	}
	return sandbox.Reply(c.w, http.StatusOK, metrics)
}
