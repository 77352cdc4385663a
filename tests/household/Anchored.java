import java.io.FileInputStream;
import java.security.cert.*;
import java.util.*;

/** Validates a chain as Android's Conscrypt does: by PKIX, from an anchor with no constraints. */
public class Anchored {
    public static void main(String[] files) throws Exception {
        CertificateFactory factory = CertificateFactory.getInstance("X.509");
        var root = (X509Certificate) factory.generateCertificate(new FileInputStream(files[0]));
        var terms = new PKIXParameters(Set.of(new TrustAnchor(root, null)));
        terms.setRevocationEnabled(false);
        for (String file : Arrays.copyOfRange(files, 1, files.length)) {
            var chain = new ArrayList<>(factory.generateCertificates(new FileInputStream(file)));
            try {
                CertPathValidator.getInstance("PKIX").validate(factory.generateCertPath(chain), terms);
                System.out.println("valid");
            } catch (CertPathValidatorException refusal) {
                System.out.println("refused");
            }
        }
    }
}
