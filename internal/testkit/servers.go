package testkit

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// StartRedis runs an empty Redis on loopback until the test ends. It calls [NeedServers].
func StartRedis(t *testing.T) (addr string) {
	t.Helper()
	NeedServers(t)
	addr = FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	StartServer(t, addr, "redis-server", "--bind", host, "--port", port, "--save", "", "--dir", t.TempDir())
	return addr
}

// StartVarnish runs Varnish on loopback until the test ends, with its built-in
// rules and no management port. It calls [NeedServers].
func StartVarnish(t *testing.T, backend string) (addr string) {
	t.Helper()
	NeedServers(t)
	addr = FreeAddr(t)
	// Without "-j none", root's Varnish changes to a user who cannot open the folder.
	cmd := exec.Command("varnishd", "-j", "none", "-F", "-T", "none", "-n", t.TempDir(), "-a", addr, "-b", backend)
	start(t, cmd, os.Interrupt, func() bool { return varnishAnswers(addr) })
	return addr
}

// varnishAnswers reports whether Varnish is ready, which is later than its port opens. It
// sends a request without a Host, which Varnish refuses itself, so the backend sees nothing.
func varnishAnswers(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\n\r\n") // if this fails, so does the read
	_, err = conn.Read(make([]byte, 1))
	return err == nil
}

// StartPostgres runs an empty PostgreSQL on loopback until the test ends, and
// returns a URL that pgx and lib/pq accept. It calls [NeedServers].
func StartPostgres(t *testing.T) (dsn string) {
	t.Helper()
	NeedServers(t)
	dir := serverDir(t, "postgres")
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(postgresProgram(program), args...)
		cmd.Dir = dir
		dropRoot(t, cmd) // PostgreSQL refuses to run as root
		return cmd
	}

	initdb := command("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	output, err := initdb.CombinedOutput()
	if err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	addr := FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	server := command("postgres", "-D", "data", "-h", host, "-p", port, "-c", "unix_socket_directories=", "-c", "fsync=off")
	// The port opens before the server accepts queries.
	start(t, server, os.Interrupt, func() bool {
		return command("pg_isready", "-h", host, "-p", port, "-U", "postgres").Run() == nil
	})
	return "postgres://postgres@" + addr + "/postgres?sslmode=disable"
}

// StartMariaDB runs a MariaDB with one empty database on loopback until the test ends, and
// returns a DSN for github.com/go-sql-driver/mysql. It calls [NeedServers].
func StartMariaDB(t *testing.T) (dsn string) {
	t.Helper()
	NeedServers(t)
	dir := serverDir(t, "mariadb")
	command := func(program string, args ...string) *exec.Cmd {
		// With --no-defaults it reads none of the settings of the system's own server.
		shared := []string{
			"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--skip-name-resolve",
			"--innodb-log-file-size=16M", "--innodb-flush-log-at-trx-commit=0",
		}
		cmd := exec.Command(program, append(shared, args...)...)
		cmd.Dir = dir
		dropRoot(t, cmd) // MariaDB refuses to run as root
		return cmd
	}

	output, err := command("mariadb-install-db", "--auth-root-authentication-method=normal", "--skip-test-db").CombinedOutput()
	if err != nil {
		t.Fatalf("mariadb-install-db: %v\n%s", err, output)
	}
	initFile := filepath.Join(dir, "init.sql")
	if err := os.WriteFile(initFile, []byte("CREATE DATABASE shop;\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	addr := FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	server := command("mariadbd", "--bind-address="+host, "--port="+port, "--socket="+filepath.Join(dir, "socket"), "--init-file="+initFile)
	// A client that connects before the server is ready waits for its greeting.
	start(t, server, os.Kill, func() bool { return accepts(addr) })
	return "root@tcp(" + addr + ")/shop"
}

// serverDir makes a folder for a server that runs as another user, who could not reach t.TempDir.
func serverDir(t *testing.T, prefix string) string {
	t.Helper()
	dir, err := os.MkdirTemp("", prefix)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// postgresProgram looks in Debian's folder, which is not on PATH, and otherwise on PATH.
func postgresProgram(name string) string {
	servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	if len(servers) == 0 {
		return name
	}
	return filepath.Join(filepath.Dir(servers[len(servers)-1]), name)
}
