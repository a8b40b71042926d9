//! Answers the calls of the benchmark's workload from memory. It checks nothing, so no test may rest on it.
//!
//! It listens on a free port of loopback, and prints its address.

mod cloud;
mod table;

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Mutex, PoisonError},
    thread,
};

use anyhow::Context;

use self::cloud::Cloud;

fn main() -> anyhow::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = format!("http://{}", listener.local_addr()?);
    let cloud = &Mutex::new(Cloud::new(&address));
    println!("{address}");
    thread::scope(|scope| {
        for connection in listener.incoming().flatten() {
            // An error means that the client has gone.
            scope.spawn(move || drop(serve(&connection, cloud)));
        }
    });
    Ok(())
}

fn serve(mut connection: &TcpStream, cloud: &Mutex<Cloud>) -> anyhow::Result<()> {
    connection.set_nodelay(true)?;
    let mut reader = BufReader::new(connection);
    loop {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if reader.read_until(b'\n', &mut head)? == 0 {
                return Ok(());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head)?;
        let length = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
        let mut body = vec![0; length.map_or(Ok("0"), |header| str::from_utf8(header.value))?.parse()?];
        reader.read_exact(&mut body)?;

        let (method, target) = request.method.zip(request.path).context("no request line")?;
        let body = serde_json::from_slice(&body).unwrap_or_default();
        let answer = cloud.lock().unwrap_or_else(PoisonError::into_inner).answer(method, target, body);
        let (status, body) = answer.map_or(("404 Not Found", "{}".to_owned()), |body| ("200 OK", body));
        let headers =
            format!("content-type: application/json\r\nx-subject-token: token\r\ncontent-length: {}", body.len());
        connection.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes())?;
    }
}
