FROM builtin
ARG GREETING=Hi
WORKDIR /srv
RUN echo "<p>$GREETING from a Dockerfile.</p>" > index.html
USER nobody
CMD ["httpd", "-f", "-p", "8080"]
