#ifndef FACTORD_SERVICE_HTTP_CONNECTION_H_
#define FACTORD_SERVICE_HTTP_CONNECTION_H_

#include <set>

#include "service/access/tls.h"
#include "service/base/connection_limit.h"
#include "service/base/listener.h"
#include "service/dispatch/dispatcher.h"

namespace factord::service {

class HttpConnection;

// The open connections of one HTTP server, and the state that they share. Only the thread that runs
// their sockets may use it.
struct HttpServerState {
  HttpServerState(Dispatcher& dispatcher, const Tls* tls);

  // Serves the socket until either side is done with it. At the limit it takes the place of a
  // connection that is idle or slow.
  void Admit(Listener::Socket socket);

  // Closes the connections that wait for a request; the rest close after their replies. With
  // `even_if_answering` it closes all at once.
  void Stop(bool even_if_answering);

  Dispatcher& dispatcher;
  const Tls* tls;  // Null for plain connections.
  ConnectionLimit limit;
  std::set<HttpConnection*> connections;
  size_t calls = 0;  // In progress in the dispatcher.
  bool stopping = false;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HTTP_CONNECTION_H_
