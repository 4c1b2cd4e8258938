// Package e2e tests the real binary: two daemons, real terminals and stock ssh.
package e2e
