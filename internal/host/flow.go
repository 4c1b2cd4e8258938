package host

import "os"

// bulk is how much a pipe has to carry before it is worth widening.
const bulk = 1 << 20

// Pipe is one end of what may be a pipe. If it comes to carry bulk data it is widened,
// so that its two ends wake each other less.
type Pipe struct {
	File    *os.File
	carried int
}

func (p *Pipe) Read(buf []byte) (int, error) { return p.count(p.File.Read(buf)) }

func (p *Pipe) Write(data []byte) (int, error) { return p.count(p.File.Write(data)) }

func (p *Pipe) count(n int, err error) (int, error) {
	if p.carried < bulk {
		if p.carried += n; p.carried >= bulk {
			widen(p.File)
		}
	}
	return n, err
}
