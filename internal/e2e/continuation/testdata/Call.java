import java.net.HttpURLConnection;
import java.net.URI;

/** Makes a request with the method and URL that it is given, and prints the answer. */
class Call {
    public static void main(String[] args) throws Exception {
        HttpURLConnection connection = (HttpURLConnection) URI.create(args[1]).toURL().openConnection();
        connection.setRequestMethod(args[0]);
        connection.getInputStream().transferTo(System.out);
    }
}
