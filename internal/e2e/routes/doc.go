// Package routes tests the HTTP API, and who may call each of its routes.
package routes
