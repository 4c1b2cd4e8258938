package trace

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"ibeji/internal/api"
)

func TestSecretsAreHidden(t *testing.T) {
	for _, line := range []string{
		"A=hunter2 make", "x; export B='a hunter2' && y", `env "C=a hunter2" x`, `env 'C=it'\''s hunter2' x`, "docker run -e D=hunter2 x", "docker run --env=D=hunter2 x",
		"login --password hunter2", "login --api-key=hunter2", "login '--token=a hunter2'", "curl -H 'Authorization: Basic hunter2' x", "curl -H 'X-Api-Key: hunter2'",
		"curl 'https://a.example/?access_token=hunter2'", "git clone https://me:hunter2@a.example/x", "curl -u me:hunter2 x", `curl -d '{"password": "hunter2"}'`,
		"curl 'https://a.example/x?code=hunter2'", `"ftp://a.example/?a=1&X-Sig=hunter2" is no URL`, "open http://localhost/#hunter2",
		"x --secret-key hunter2", "docker login -u me -p hunter2", "git clone https://hunter2@a.example/x",
		"mysql -uroot -phunter2", "cat > f <<EOF\nhunter2\nEOF", "cat > f <<-'EOF'\nhunter2\nEOF", "cat <<< hunter2", "echo '-----BEGIN PRIVATE KEY-----\nhunter2'",
		"echo sk-" + "hunter2hunter2hunter2", "echo AKIA" + "hunter2AAAAAAAAAA",
	} {
		if got := Clean(line); strings.Contains(got, "hunter2") || !strings.Contains(got, hidden) {
			t.Errorf("%q became %q", line, got)
		}
	}
}

func TestWhatFollowsASecretIsKept(t *testing.T) {
	for _, line := range []string{"cat <<< hi; touch evidence", "true bypass: a; touch evidence", "curl http://a.example/?a=1; touch evidence"} {
		if got := Clean(line); !strings.HasSuffix(got, "; touch evidence") {
			t.Errorf("%q became %q", line, got)
		}
	}
}

func TestRandomTokensAreHidden(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for range 2000 {
		secret := make([]byte, 24)
		_, _ = random.Read(secret)
		for _, token := range []string{hex.EncodeToString(secret), base64.StdEncoding.EncodeToString(secret), base64.RawURLEncoding.EncodeToString(secret)} {
			if got := Clean("deploy " + token); strings.Contains(got, token) {
				t.Fatalf("%s was kept", token)
			}
		}
	}
}

func TestCommandsAndPathsAreKept(t *testing.T) {
	for _, line := range []string{
		"(in ~/code/atlas, sets CI) go test -run TestSomethingWithALongName ./internal/service/...", "ls /usr/lib/x86_64-linux-gnu/libssl3",
		"ls /tmp/go-build123456789/b001/exe", "mkdir -p src/main/java/com/example/UserAccountService", "git log --format=%h -n 5", "echo $((1 << 3))", "curl http://localhost:3000/health",
	} {
		if got := Clean(line); got != line {
			t.Errorf("%q became %q", line, got)
		}
	}
}

func TestTraceIsBoundedAndReadsAcrossFiles(t *testing.T) {
	defer goleak.VerifyNone(t)
	folder := t.TempDir()
	torn := `{"version":1,"op":"cut sh`
	if err := os.WriteFile(filepath.Join(folder, "trace.jsonl"), []byte(torn), 0o600); err != nil {
		t.Fatal(err)
	}
	log, err := Open(folder, func(api.Event) {})
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	log.Record(api.Entry{ID: "after the torn line"})
	if got, _ := log.Read(api.TraceRequest{}); len(got) != 1 {
		t.Fatalf("read %v", got)
	}

	const count = 450
	for i := range count {
		log.Record(api.Entry{ID: fmt.Sprint(i), Request: strings.Repeat("x", 100_000), Failed: i%100 == 0})
	}
	if files, _ := os.ReadDir(folder); len(files) != olderFiles+1 {
		t.Fatalf("the trace is in %d files", len(files))
	}
	got, err := log.Read(api.TraceRequest{Last: 2, Errors: true})
	if err != nil || len(got) != 2 || got[0].ID != "300" || got[1].ID != "400" {
		t.Errorf("read %d entries and %v", len(got), err)
	}
}
